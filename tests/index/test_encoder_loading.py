import shutil
import sys
from pathlib import Path

import pytest
from encoder_helpers import ROWS, FakeEncoder
from index_helpers import get_ids, write_rows

from docembed import DocembedError, Index
from docembed.index import encoder_loading

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


@pytest.fixture(autouse=True)
def state_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_state_path", lambda _: tmp_path / "state")
    return tmp_path / "state"


@pytest.fixture
def loaded_sources(cli, monkeypatch):
    """Mock sentence-transformers. A model is a directory with a seed, and its revisions are in `hub`."""
    sources = []

    def find_snapshot(name):
        return max(Path("hub").iterdir()).absolute()

    def load_model(source, device):
        sources.append(source)
        directory = source if isinstance(source, Path) else find_snapshot(source)
        return FakeEncoder(int((directory / "seed").read_text()))

    monkeypatch.setattr(encoder_loading, "_load_model", load_model)
    monkeypatch.setattr(encoder_loading, "_find_hub_snapshot", find_snapshot)
    write_model("hub/commit1", seed=0)
    write_model("model", seed=0)
    write_rows("rows.jsonl", **{row["id"]: row["text"] for row in ROWS})
    return sources


def write_model(directory, seed):
    Path(directory).mkdir(parents=True, exist_ok=True)
    Path(directory, "seed").write_text(str(seed))


def test_real_model_finds_paraphrases_and_the_end_of_a_long_passage(tmp_path):
    name, filler = "sentence-transformers/all-MiniLM-L6-v2", "1 2 3 4 5 6 7 8 9 0 " * 26
    rows = [*ROWS, {"id": "filler", "text": filler}]
    rows += [{"id": "sky", "text": filler + "Astronomers observe distant galaxies with telescopes. " * 9}]
    Index.build(tmp_path / "index", rows, encoder=name).close()
    with Index.open(tmp_path / "index") as index:
        assert index.info()["encoder"]["name"] == name
        assert len(index.info()["encoder"]["revision"]) == 40
        assert index.search("who heals sick people")[0].id == "doctor"
        assert index.search("stargazing")[0].id == "sky"


@pytest.mark.parametrize("name", ["owner/name", "model"])
def test_index_loads_only_encoders_that_user_named(name, cli, loaded_sources, state_directory):
    cli("index", "rows.jsonl", "--encoder", name)
    assert cli("search", "automobile", "--json").ids[0] == "car"
    assert isinstance(loaded_sources[-1], Path)  # offline
    shutil.rmtree(state_directory)  # as for another user
    loaded_sources.clear()
    assert "If you trust it" in cli("search", "automobile", status=1).err
    assert cli("search", "car", "--mode", "keyword", "--json").ids == ["car"]
    cli("index", "--retrain")
    write_rows("more.jsonl", new="A new text.")
    assert "If you trust it" in cli("index", "more.jsonl", status=1).err
    assert not loaded_sources
    Index.open(".docembed", encoder=name).close()
    assert cli("search", "automobile", "--json").ids[0] == "car"


def test_index_keeps_its_revision_until_sync_names_the_encoder(cli, loaded_sources):
    cli("index", "rows.jsonl", "--encoder", "owner/name")
    write_model("hub/commit2", seed=1)
    for encoder in (None, "owner/name"):
        with Index.open(".docembed", encoder=encoder) as index:
            assert index.search("automobile")[0].id == "car"
            assert index.info()["encoder"] == {"name": "owner/name", "revision": "commit1"}
    cli("index", "--encoder", "owner/name")
    assert cli("info", "--json").rows[0]["encoder"]["revision"] == "commit2"


def test_changed_directory_is_an_error_and_moved_directory_is_accepted(cli, loaded_sources):
    cli("index", "rows.jsonl", "--encoder", "model")
    shutil.copytree("model", "moved")
    write_model("model", seed=1)
    assert "does not reproduce the vectors" in cli("search", "car", status=1).err
    shutil.rmtree("model")
    assert "its files are gone" in cli("search", "car", status=1).err
    assert "differs" not in cli("index", "--encoder", "moved").err
    assert cli("search", "automobile", "--json").ids[0] == "car"


def test_object_must_be_passed_again_and_be_unchanged(tmp_path):
    Index.build(tmp_path, ROWS, encoder=FakeEncoder()).close()
    with Index.open(tmp_path) as index:
        with pytest.raises(DocembedError, match=r"'FakeEncoder'.*pass it as encoder="):
            index.search("car")
        assert get_ids(index.search("car", mode="keyword")) == ["car"]
    with pytest.raises(DocembedError, match="does not reproduce the vectors"):
        Index.open(tmp_path, encoder=FakeEncoder(seed=1))
    with Index.open(tmp_path, encoder=FakeEncoder()) as index:
        assert index.search("automobile")[0].id == "car"
        Index.sync(tmp_path, encoder=FakeEncoder(seed=1))
        with pytest.raises(DocembedError, match="does not reproduce the vectors"):
            index.search("automobile")


@pytest.mark.parametrize("encoder", [3, FakeEncoder, b"name", "", "./missing", "a/b/c", Path("missing")])
def test_invalid_encoder_is_rejected_without_loading(encoder, loaded_sources):
    with pytest.raises(DocembedError, match="directory"):
        Index.build("index", ROWS, encoder=encoder)
    assert not loaded_sources


def test_open_cannot_add_an_encoder(factbook_index):
    with pytest.raises(DocembedError, match="cannot add or remove"):
        Index.open(factbook_index, encoder=FakeEncoder())


def test_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(DocembedError, match=r"pip install '\.\[encoder\]'"):
        Index.build(tmp_path, ROWS, encoder="owner/name")


def test_default_search_does_not_import_torch(factbook_index, python):
    script = (
        "import sys, docembed; docembed.Index.open(sys.argv[1]).search('river');"
        "print({'torch', 'sentence_transformers', 'huggingface_hub'} & sys.modules.keys())"
    )
    assert python(script, factbook_index) == "set()\n"
