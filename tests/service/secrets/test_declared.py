import json

import pytest
from pydantic import ValidationError

from turnout.config.gateway import Binding
from turnout.gateway.providers.secrets import Secrets
from turnout.gateway.servers import read_servers

OPAQUE = "9f86d081884c7d659a2feaa0c55ad015"


@pytest.fixture
def secrets_of(tmp_path, monkeypatch):
    monkeypatch.setenv("PHRASE", "swordfish")

    def secrets_of(*entries):
        (tmp_path / "servers.json").write_text(json.dumps({f"s{n}": entry for n, entry in enumerate(entries)}))
        servers = read_servers(tmp_path / "servers.json")
        assert not any(server.left_out for server in servers)
        return Secrets.of(servers, [])

    return secrets_of


@pytest.mark.parametrize(
    ("entry", "item"),
    [
        ({"command": "x", "env": {"DB_NAME": "swordfish"}}, "DB_NAME"),
        ({"command": "x", "args": ["--door", "swordfish"]}, "--door"),
        ({"command": "x", "args": ["--door=swordfish"]}, "door"),
        ({"command": "docker", "args": ["-e", "DOOR=swordfish"]}, "DOOR"),
        ({"command": "x", "args": ["--header", "X-Door: swordfish"]}, "X-Door"),
        ({"command": "x", "args": ["swordfish"]}, "swordfish"),
        ({"command": "x", "args": ["open ${PHRASE}"]}, "PHRASE"),
        ({"command": "x"}, "${PHRASE}"),
        ({"url": "https://example.com", "headers": {"X-Door": "Word swordfish"}}, "x-door"),
        ({"url": "https://example.com/?door=swordfish"}, "door"),
        ({"url": "https://example.com/swordfish/mcp"}, "swordfish"),
        ({"openapi": "spec.yaml", "baseUrl": "https://example.com/?door=swordfish"}, "door"),
    ],
)
def test_a_declared_secret_is_masked_where_no_guess_would(secrets_of, entry, item):
    assert secrets_of(entry).for_reply("say swordfish.") == "say swordfish."
    assert secrets_of(entry | {"secret": [item]}).for_reply("say swordfish.") == "say [secret]."


def test_a_very_short_secret_is_masked_only_as_a_word(secrets_of):
    secrets = secrets_of({"command": "x", "env": {"PIN": "42", "EMPTY": ""}, "secret": ["PIN", "EMPTY"]})
    assert secrets.for_reply("42 of 1425") == secrets.for_log("42 of 1425") == "[secret] of 1425"


@pytest.mark.parametrize(
    ("entry", "item"),
    [
        ({"command": "x", "env": {"PUBLIC_KEY": OPAQUE}}, "PUBLIC_KEY"),
        ({"command": "x", "args": ["--commit", OPAQUE]}, "--commit"),
        ({"url": f"https://example.com/{OPAQUE}/mcp"}, OPAQUE),
    ],
)
def test_a_plain_value_is_masked_nowhere(secrets_of, entry, item):
    assert secrets_of(entry).for_reply(OPAQUE) == "[secret]"
    secrets = secrets_of(entry | {"plain": [item]})
    assert secrets.for_reply(OPAQUE, error=True) == secrets.for_log(OPAQUE) == OPAQUE


def test_secret_wins_over_plain(secrets_of):
    entry = {"command": "x", "env": {"A": OPAQUE}}
    assert secrets_of(entry | {"plain": ["A"]}, entry | {"secret": ["A"]}).for_reply(OPAQUE) == "[secret]"


def test_a_local_tool_declares_them_too():
    binding = Binding(command=("x",), env={"DOOR": "swordfish", "KEY": OPAQUE}, secret=("DOOR",), plain=("KEY",))
    assert Secrets.of([], [binding]).for_reply(f"swordfish {OPAQUE}") == f"[secret] {OPAQUE}"
    with pytest.raises(ValidationError, match="no name or value"):
        Binding(command=("x",), env={"DOOR": "swordfish"}, secret=("DOR",))
