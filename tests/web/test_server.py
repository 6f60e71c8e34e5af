import re
import sys
from contextlib import nullcontext
from unittest.mock import MagicMock

import pytest
from fastapi.testclient import TestClient

TOKEN = "a-token-for-the-tests"


@pytest.fixture
def served_apps(factbook_index, monkeypatch):
    """Replace the socket and the event loop with mocks, and collect each app that would be served."""

    def create_listener(address, **_options):
        listener = MagicMock(**{"getsockname.return_value": address})
        listener.__enter__.return_value = listener
        return listener

    apps = []
    monkeypatch.delenv("DOCEMBED_TOKEN", raising=False)
    monkeypatch.setattr("socket.create_server", create_listener)
    monkeypatch.setattr("docembed.demo.open_demo_index", lambda: nullcontext(factbook_index))
    monkeypatch.setattr("uvicorn.Server.run", lambda server, _sockets: apps.append(server.config.app))
    return apps


def get_status(app, token=None):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return TestClient(app, "http://localhost").get("/api/info", headers=headers).status_code


def parse_token(result):
    match = re.search(r"\?token=(\S+)", result.err)
    return match and match[1]


@pytest.mark.parametrize(
    ("options", "requires_token"),
    [
        ("", True),
        ("--host ::1", True),
        ("--host 0.0.0.0", True),
        ("--no-token", False),
        ("--no-token --host ::1", False),
        ("--demo", False),
        ("--demo --host 0.0.0.0", True),
        (f"--demo --token {TOKEN}", True),
    ],
)
def test_token_is_required_by_default(cli, served_apps, options, requires_token):
    token = parse_token(cli("serve", *options.split()))
    assert bool(token) == requires_token
    assert get_status(served_apps[0]) == (401 if requires_token else 200)
    assert get_status(served_apps[0], token) == 200


def test_each_run_generates_a_new_token(cli, served_apps):
    first_token, second_token = parse_token(cli("serve")), parse_token(cli("serve"))
    assert len(second_token) >= 32
    assert get_status(served_apps[1], first_token) == 401


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--no-token", "--host", "0.0.0.0"], "--host 0.0.0.0"),
        (["--no-token", "--host", "::"], "Omit --no-token"),
        (["--no-token", "--demo", "--host", "192.0.2.1"], "Omit --no-token"),
        (["--no-token", "--token", TOKEN], "not both"),
        (["--token", "short"], "at least 16"),
        (["--token", ""], "at least 16"),
    ],
)
def test_unsafe_token_options_are_rejected(cli, served_apps, options, message):
    assert message in cli("serve", *options, status=2).err
    assert not served_apps


@pytest.mark.usefixtures("served_apps")
def test_token_sources(cli, monkeypatch):
    monkeypatch.setenv("DOCEMBED_TOKEN", TOKEN)
    from_variable, from_option = cli("serve"), cli("serve", "--token", TOKEN[::-1])
    assert (parse_token(from_variable), "process list" in from_variable.err) == (TOKEN, False)
    assert (parse_token(from_option), "process list" in from_option.err) == (TOKEN[::-1], True)
    assert parse_token(cli("serve", "--no-token")) is None
    monkeypatch.setenv("DOCEMBED_TOKEN", "")
    assert parse_token(cli("serve"))


def test_missing_web_extra_gets_install_instructions(cli, monkeypatch):
    for module in ("docembed.web.server", "docembed.web.export"):
        monkeypatch.setitem(sys.modules, module, None)
    assert "[web]" in cli("serve", status=1).err
    assert "[web]" in cli("map", "-o", "map.html", status=1).err
