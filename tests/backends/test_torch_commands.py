"""`--device`, and `device` for an index."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from docembed import Doc2Vec, DocembedError, Index

pytest.importorskip("torch")

from docembed.backends.torch.backend import TorchBackend


@pytest.fixture
def source(tmp_path, texts):
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    return "texts.txt", "--lines"


@pytest.fixture
def stages(monkeypatch):
    """The names of the PyTorch back end's methods, as they are called."""
    names = []
    for name in ("train", "refine", "embed"):
        method = getattr(TorchBackend, name)
        monkeypatch.setattr(
            TorchBackend,
            name,
            lambda *args, method=method, **kwargs: names.append(method.__name__) or method(*args, **kwargs),
        )
    return names


def test_train_and_infer_use_device(cli, source, texts, stages):
    cli(
        "train",
        *source,
        "-o",
        "model",
        "--device",
        "cpu:0",
        "--epochs",
        2,
        "--vector-size",
        16,
        "--refine",
        0,
    )
    cli("infer", "model", *source, "-o", "vectors.npy", "--device", "cpu:0")
    assert stages == ["train", "embed"]
    assert_allclose(np.load("vectors.npy"), Doc2Vec.load("model").transform(texts), atol=1e-4)
    expected = Doc2Vec(device="cpu:0", epochs=2, vector_size=16, refine=0).fit_transform(texts)
    assert_array_equal(np.load("vectors.npy"), expected)


def test_index_uses_device_for_one_call_only(cli, source, texts, stages):
    cli("index", *source, "--device", "cpu:0", "--epochs", 2)
    assert cli("search", "t1w3", "--json").rows
    rows = [{"id": str(number), "text": text} for number, text in enumerate(texts)]
    with Index.build("built", rows, device="cpu:0", epochs=2) as index:
        index.add([{"id": "new", "text": texts[0]}])
    assert stages == 2 * ["train", "refine", "embed"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--device", "cuda:99"], 1, "--device cuda:99 is not available"),
        (["--device", "gpu"], 2, "--device gpu is not a device. Use --device cpu"),
        (["--device", "cpu:0", "--workers", 2], 2, "--device cpu:0 does not work with a Dask cluster"),
    ],
)
@pytest.mark.parametrize("command", [["train", "-o", "model"], ["index"]])
def test_unusable_device_is_refused_before_any_output(
    cli, source, tmp_path, command, options, status, message
):
    assert message in cli(*command, *source, *options, status=status).err
    assert [path.name for path in tmp_path.iterdir()] == ["texts.txt"]


def test_checkpoint_on_device_is_refused(cli, source):
    result = cli("train", *source, "-o", "model", "--device", "cpu:0", "--checkpoint", "state", status=2)
    assert "does not work with a checkpoint. Use --device cpu." in result.err


def test_index_build_refuses_device_before_creating_directory(tmp_path):
    with pytest.raises(DocembedError, match="is not available"):
        Index.build(tmp_path / "index", [{"id": "a", "text": "text"}], device="cuda:99")
    assert not (tmp_path / "index").exists()


def test_command_exits_without_leak_report_after_loading_triton():
    if not find_spec("triton"):  # an import would precede the selection of its interpreter
        pytest.skip("Triton is not installed")
    script = "import triton; from docembed.cli.app import main; main()"
    process = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True, check=True)
    assert not process.stderr
