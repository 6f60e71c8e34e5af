import importlib
import sys

import pytest

from docembed import Doc2Vec, DocembedError
from docembed.training.registry import get_registry

HOOK = "from docembed import plugin\n@plugin.hookimpl\ndef {}():\n    return {}\n"


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Install a distribution with one entry point, with the metadata that pip writes."""
    monkeypatch.syspath_prepend(tmp_path)

    def create_distribution(module, source=None):
        if source is not None:
            (tmp_path / f"{module}.py").write_text(source)
        metadata_directory = tmp_path / f"{module}-1.0.dist-info"
        metadata_directory.mkdir()
        (metadata_directory / "METADATA").write_text(f"Name: {module}\nVersion: 1.0\n")
        (metadata_directory / "entry_points.txt").write_text(f"[docembed]\nits-entry = {module}\n")
        importlib.invalidate_caches()
        get_registry.cache_clear()
        return metadata_directory

    yield create_distribution
    get_registry.cache_clear()
    sys.modules.pop("faulty", None)


def test_built_ins_are_listed(cli):
    names = {row["name"] for row in cli("plugins", "--json").rows}
    assert names >= {"dbow", "softmax", "hierarchical-softmax", "negative-sampling", "sampled-softmax"}


def test_installed_plugin_trains_and_load_error_names_it_after_uninstall(
    install_plugin, cli, texts, tmp_path
):
    if ("loss", "squared-error") in get_registry().entries:
        pytest.skip("the example plugin is installed in this environment")
    metadata_directory = install_plugin("docembed_example")
    assert "squared-error" in cli("plugins").out
    Doc2Vec(loss="squared-error", epochs=1).fit(texts).save(tmp_path / "model")
    assert Doc2Vec.load(tmp_path / "model").transform(texts).any()
    (metadata_directory / "entry_points.txt").unlink()
    get_registry.cache_clear()
    with pytest.raises(DocembedError, match="'squared-error' is not installed"):
        Doc2Vec.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit(3)", "SystemExit"),
        (HOOK.format("docembed_losses", "1 / 0"), "ZeroDivisionError"),
        (HOOK.format("docembed_losses", "[int]"), "not a subclass"),
        (HOOK.format("docembed_loses", "[]"), "docembed_loses"),
        (HOOK.format("docembed_losses", "[type('L', (plugin.Loss,), {'name': 'softmax'})]"), "already has"),
    ],
)
def test_broken_plugin_is_reported_and_skipped(install_plugin, cli, texts, source, reason):
    install_plugin("faulty", source)
    result = cli("plugins")
    assert "faulty" in result.err
    assert reason in result.err
    assert "sampled-softmax" in result.out
    assert Doc2Vec(loss="softmax", epochs=1).fit_transform(texts).any()
