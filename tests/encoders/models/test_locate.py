import shutil
import socket

import pytest
from huggingface_hub import constants

from tests.support.machine import free_port
from turnout_encoders.models import BASE_MODEL, DEFAULT_MODEL, resolve
from turnout_encoders.types import ModelError


def model_at(folder, weights=b"weights"):
    folder.mkdir(parents=True)
    (folder / "modules.json").write_text("[]")
    (folder / "model.safetensors").write_bytes(weights)
    return str(folder)


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An empty cache, and a hub that can't be reached."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{free_port()}")
    return tmp_path / "hub"


def test_a_cached_model_costs_no_network_call(monkeypatch):
    resolve(DEFAULT_MODEL)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    query, tool = resolve(DEFAULT_MODEL)
    assert query == tool
    assert query.identity.startswith(BASE_MODEL)


def test_an_id_without_a_commit_stays_at_the_one_downloaded(hub_cache):
    root = hub_cache / "models--acme--encoder"
    model_at(root / "snapshots" / ("c" * 40))
    (root / "refs").mkdir()
    (root / "refs" / "main").write_text("c" * 40)
    assert resolve("acme/encoder")[0].identity == f"acme/encoder@{'c' * 40}"


@pytest.mark.parametrize(
    ("name", "instead"),
    [
        ("model.safetensors", "other"),
        ("model.safetensors", "model-00001-of-00002.safetensors"),
        ("modules.json", "other"),
    ],
)
def test_an_unfinished_download_and_an_unreachable_hub_are_one_sentence(name, instead, hub_cache):
    snapshot = hub_cache / "models--acme--encoder" / "snapshots" / ("c" * 40)
    model_at(snapshot)
    (snapshot / name).rename(snapshot / instead)
    with pytest.raises(ModelError, match=r"\AThe model acme/encoder .* can't be downloaded: .*refused\.\Z"):
        resolve(f"acme/encoder@{'c' * 40}")


@pytest.mark.parametrize("name", ["./missing", "/no/such/folder", "a/b/c", "two words", "acme/encoder@", ""])
def test_what_is_neither_a_folder_nor_an_id_is_named(name):
    with pytest.raises(ModelError, match="neither a folder nor a hub id"):
        resolve(name)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(ModelError, match="holds no model"):
        resolve(str(tmp_path))


def test_a_folder_is_known_by_its_content(tmp_path):
    original = resolve(model_at(tmp_path / "a"))[0].identity
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    (copy / "README.md").write_text("A model card")
    assert resolve(str(copy))[0].identity == original
    (copy / "model.safetensors").write_bytes(b"trained")
    assert resolve(str(copy))[0].identity != original


def test_a_trained_model_has_two_halves_and_a_tool_model_replaces_one(tmp_path):
    trained, other = tmp_path / "trained", model_at(tmp_path / "other")
    model_at(trained / "query", b"q")
    model_at(trained / "tool", b"t")
    assert [model.folder.name for model in resolve(str(trained))] == ["query", "tool"]
    assert [model.folder.name for model in resolve(str(trained), other)] == ["query", "other"]
    assert [model.folder.name for model in resolve(other, str(trained))] == ["other", "tool"]
