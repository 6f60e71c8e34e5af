import shutil
from unittest.mock import MagicMock

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from docembed import Index
from docembed.web import map_data, projection
from docembed.web.api import create_app


def get_hit_ids(response):
    assert response.status_code == 200, response.text
    return [hit["id"] for hit in response.json()["hits"]]


def wait_for_map(web_client):
    while (response := web_client.get("/api/map")).status_code == 202:
        assert 0 <= response.json()["progress"] <= 1
    return response.json()


def test_responses_match_index_results(web_client, factbook_index, factbook):
    row = factbook[3]
    with Index.open(factbook_index) as index:
        expected = index.search("desert", 5, "keyword", {"topic": "climate"})
        similar = index.similar(row["id"], 4, explain=True)
    params = {"q": "desert", "k": 5, "mode": "keyword", "where": "topic=climate"}
    assert get_hit_ids(web_client.get("/api/search", params=params)) == [hit.id for hit in expected] != []
    hits = web_client.get("/api/similar", params={"id": row["id"], "k": 4}).json()["hits"]
    assert [(hit["id"], tuple(hit["shared_words"])) for hit in hits] == [
        (hit.id, hit.shared_words) for hit in similar
    ]
    assert get_hit_ids(web_client.post("/api/similar", json={"text": row["text"]}))[0] == row["id"]
    assert web_client.get("/api/document", params={"id": row["id"]}).json()["text"] == row["text"]
    assert {"/api/search", "/api/map"} < web_client.get("/openapi.json").json()["paths"].keys()


def test_words_are_surface_forms_not_stems(web_client, factbook):
    corpus_text = " ".join(row["text"] + row["title"] for row in factbook[:300]).lower()
    words = [
        row["word"] for row in web_client.get("/api/words", params={"q": "population + city", "k": 30}).json()
    ]
    assert len(words) == 30
    assert "concentr" not in words
    assert all(word in corpus_text for word in words if word.isascii())


def test_last_word_is_completed_on_request(web_client):
    assert "No word" in web_client.get("/api/search?q=deforest1").json()["notes"][0]
    assert not get_hit_ids(web_client.get("/api/search?q=defor"))
    response = web_client.get("/api/search?q=defor&complete=true")
    assert get_hit_ids(response) == get_hit_ids(web_client.get("/api/search?q=deforestation"))
    assert "deforestation" in response.json()["notes"][0]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/search?q=a&k=101", 422),
        ("/api/search?q=" + "a" * 2001, 422),
        ("/api/search?q=a&where=year", 400),
        ("/api/words?q=zzzzzz", 404),
        ("/api/similar?id=docembed-index.sqlite", 404),
        ("/api/document?id=.docembed/.gitignore", 404),
        ("/%2e%2e/api.py", 404),
        ("/docs", 404),
    ],
    ids=lambda value: str(value)[:40],
)
def test_invalid_request_gets_error_detail(web_client, path, status):
    response = web_client.get(path)
    assert response.status_code == status
    assert isinstance(response.json()["detail"], str)


@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded", "text/plain"])
def test_request_body_is_json_under_any_content_type(web_client, content_type):
    headers = {"content-type": content_type} if content_type else {}
    response = web_client.post("/api/similar", content=b'{"text": "river"}', headers=headers)
    assert get_hit_ids(response) == get_hit_ids(web_client.post("/api/similar", json={"text": "river"}))


def test_requests_are_size_limited_and_read_only(web_client, factbook_index):
    before = (factbook_index / "docembed-index.sqlite").read_bytes()
    assert web_client.post("/api/similar", json={"text": "a " * (3 << 20)}).status_code == 413
    assert web_client.post("/api/similar", content=iter([b" " * (1 << 20)] * 5)).status_code == 413
    lone_surrogate = {
        "content": rb'{"text": "river \ud800"}',
        "headers": {"content-type": "application/json"},
    }
    assert get_hit_ids(web_client.post("/api/similar", **lone_surrogate))
    assert web_client.delete("/api/document?id=ag-flag").status_code == 405
    wait_for_map(web_client)
    assert (factbook_index / "docembed-index.sqlite").read_bytes() == before


def test_map_is_computed_once_per_index_version(web_client, factbook_index, monkeypatch):
    calls = []
    monkeypatch.setattr(
        map_data, "compute_layout", lambda *args: calls.append(1) or projection.compute_layout(*args)
    )
    first = wait_for_map(web_client)
    with Index.open(factbook_index) as index:
        assert map_data.serialize_map(map_data.compute_map(index, print))["points"] == first["points"]
        assert len(calls) == 1
        index.remove([first["ids"][0]])
    assert wait_for_map(web_client)["ids"] == first["ids"][1:]
    assert len(calls) == 2


@pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")
def test_deleted_index_is_not_served_until_rebuilt(web_client, factbook_index, monkeypatch):
    monkeypatch.setattr("docembed.web.live_index.REPLACEMENT_TIMEOUT_SECONDS", 0.1)
    shutil.rmtree(factbook_index)
    assert "There is no index" in web_client.get("/api/info").json()["detail"]
    Index.build(factbook_index, [{"id": "new", "text": "red fox"}]).close()
    assert get_hit_ids(web_client.get("/api/search?q=fox")) == wait_for_map(web_client)["ids"] == ["new"]


def test_responses_have_released_keys(web_client):
    def assert_keys(value, expected_keys):
        assert set(expected_keys.split()) - value.keys() == set()

    for response in (
        web_client.get("/api/search?q=desert"),
        web_client.get("/api/similar?id=ag-flag"),
        web_client.post("/api/similar", json={"text": "desert"}),
    ):
        assert_keys(response.json(), "hits notes")
        assert_keys(
            response.json()["hits"][0], "id score title snippet metadata highlights line page shared_words"
        )
    assert_keys(web_client.get("/api/document?id=ag-flag").json(), "id title metadata text truncated")
    assert_keys(web_client.get("/api/words?q=city").json()[0], "word score")
    info = web_client.get("/api/info").json()
    assert_keys(info, "documents passages language given_model model version word_vectors")
    assert "sources" not in info
    map_json = wait_for_map(web_client)
    assert_keys(map_json, "ids titles texts points clusters centres fields unplaced version")
    for legend in (map_json["clusters"], map_json["fields"][0][1]):
        assert_keys(legend, "names ordered codes")


def test_telemetry_records_nothing(live_index, monkeypatch):
    def count_provider_calls(app):
        provider.reset_mock()
        with TestClient(app, "http://localhost") as client:
            for path in ("/api/search?q=private", "/api/search?q=private&k=0", "/api/document?id=private"):
                client.get(path)
        return len(provider.mock_calls)

    provider = MagicMock()
    for getter in ("trace.get_tracer_provider", "metrics.get_meter_provider", "get_logger_provider"):
        monkeypatch.setattr(f"fastapi.telemetry._asgi.{getter}", lambda: provider)
    assert count_provider_calls(create_app(live_index, None)) == 0
    assert count_provider_calls(FastAPI()) > 0  # FastAPI's defaults do reach the mock
