import pytest
from fastapi.testclient import TestClient

from docembed.web.api import create_app

TOKEN = "a-token-for-the-tests"


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "evil.example"},
        {"host": "localhost.evil.example:8765"},
        {"host": "evil.example@localhost"},
        {"origin": "http://evil.example"},
        {"origin": "http://localhost:9999"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "sec-fetch-mode": "navigate"},
    ],
)
def test_cross_origin_request_is_rejected(web_client, headers):
    response = web_client.get("/api/info", headers=headers)
    assert response.status_code == 403
    assert "access-control-allow-origin" not in response.headers


@pytest.fixture
def token_client(live_index):
    with TestClient(create_app(live_index, TOKEN), "http://office.example") as client:
        yield client


def test_every_route_requires_token(token_client):
    routes = token_client.get("/openapi.json", headers={"authorization": f"Bearer {TOKEN}"}).json()["paths"]
    invalid_tokens = ["/?token=wrong", "/?token=", "/?token=%C3%A9", f"/api/info?token={TOKEN}"]
    for path in [*routes, *invalid_tokens, "/", "/index.html", "/openapi.json", "/app.js/", "/missing"]:
        for method in ("GET", "POST"):
            for headers in ({}, {"authorization": "Bearer "}, {"authorization": f"Bearer {TOKEN[:-1]}"}):
                response = token_client.request(method, path, headers=headers)
                assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
                assert path == "/" or list(response.json()) == ["detail"]
    assert token_client.get("/api/info", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200


def test_token_is_never_a_cookie(token_client):
    response = token_client.get(f"/?token={TOKEN}")
    assert response.status_code == 200
    assert TOKEN not in f"{response.headers.items()} {response.text}"
    assert not token_client.cookies
    assert token_client.get("/").text == response.text  # static, so that a reload can use the stored token
    assert token_client.get("/api/info").status_code == 401
