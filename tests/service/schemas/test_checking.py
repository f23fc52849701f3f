import asyncio
import socket
import subprocess
import sys

import pytest

from turnout.errors import Invalid, Unavailable
from turnout.schemas import checking as schemas
from turnout.schemas.checking import BrokenSchema, CheckTooCostly, violation
from turnout_base.children import Child, ChildPool

ORDER = {
    "type": "object",
    "properties": {"items": {"type": "array", "items": {"type": "integer"}}, "mail": {"format": "email"}},
    "required": ["items"],
}
DOUBLING = {
    "$ref": "#/$defs/0",
    "$defs": {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)} | {"60": {"type": "string"}},
}


@pytest.mark.parametrize(
    ("schema", "good", "bad", "message"),
    [
        (ORDER, {"items": [1], "mail": "formats are not checked"}, {"items": [1, "2"]}, "items[1]: the value is not"),
        (ORDER, {"items": [10**30]}, {}, '"items" is a required property'),
        ({"type": "number"}, 1.5, float("nan"), 'not of type "number"'),
        ({"maxLength": 1}, "\ud83d", "ab", "longer than 1"),
        ({"pattern": r"^\p{L}+$"}, "é", "1", "does not match"),
        ({"type": "array", "items": {"$ref": "#"}}, [[[]]], [[1]], "[0][0]:"),
        ({"items": [{"type": "string"}]}, ["a", 1], [1], "[0]:"),
        ({"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 0, "exclusiveMinimum": True}, 1, 0, "0"),
        ({"$schema": "https://dialects.invalid/own", "type": "string"}, "a", 1, "string"),
    ],
)
async def test_values_against_schemas(schema, good, bad, message):
    assert await violation(schema, good) is None
    assert message in await violation(schema, bad)


async def test_a_message_is_short_and_never_quotes_the_value():
    assert "secret" not in await violation({"enum": ["a"]}, "secret")
    assert "secret" not in await violation({"anyOf": [{"type": "string"}]}, {"a": "secret"})
    assert len(await violation({"additionalProperties": False, "properties": {"a": {}}}, {"k" * 10**5: 1})) < 700


@pytest.mark.parametrize("schema", [{"type": "dict"}, {"pattern": "("}, {"$ref": "#/gone"}, {"required": True}, "{}"])
async def test_a_broken_schema_is_not_a_bad_value(schema):
    with pytest.raises(BrokenSchema, match="the schema itself"):
        await violation(schema, {})


async def test_another_document_is_never_fetched(tmp_path):
    (tmp_path / "never.json").write_text("false")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"
        either = {"oneOf": [{"$ref": f"{url}#/a"}, {"type": "integer"}]}
        on_disk = {"$ref": (tmp_path / "never.json").as_uri()}
        schema = {"$schema": url, "properties": {"a": either, "b": on_disk, "c": {"type": "string"}}}
        assert await violation(schema, {"a": 1, "b": 1}) is None
        assert (await violation(schema, {"a": 1, "c": 1})).startswith("c:")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_an_endless_check_is_stopped_and_delays_no_other():
    endless = asyncio.create_task(violation(DOUBLING, 1))
    await asyncio.sleep(0)
    assert await violation(ORDER, {"items": []}) is None
    assert not endless.done()
    with pytest.raises(CheckTooCostly, match="limit of 1 s"):
        await endless
    assert await violation(DOUBLING, "a") is None


async def test_patterns_that_backtrack_end():
    assert "does not match" in await violation({"pattern": "^(a+)+$"}, "a" * 10_000 + "b")
    with pytest.raises(CheckTooCostly, match="limit"):
        await violation({"pattern": r"^(a|aa|(?=a)a)+\1c$"}, "a" * 60)


async def test_waiting_for_a_worker_is_limited(monkeypatch):
    monkeypatch.setattr(schemas, "_WAIT_S", 0.05)
    with pytest.raises(Unavailable, match=r"limit of 0\.05 s"):
        await violation(DOUBLING, 1)


async def test_an_ordinary_check_needs_no_worker(monkeypatch):
    monkeypatch.setattr(schemas, "_pool", None)
    assert await violation(ORDER, {"items": [1, 2]}) is None


async def test_a_worker_that_died_while_idle_is_replaced():
    assert await violation(ORDER, {})
    for worker in schemas._pool._children:
        worker.kill()
    assert await violation(ORDER, {})


async def test_a_worker_that_cannot_start_is_not_blamed_on_the_schema(monkeypatch):
    monkeypatch.setattr(schemas, "_pool", ChildPool(lambda: Child("no_such_module:serve")))
    with pytest.raises(Unavailable, match="the process that checks schemas ended before it answered"):
        await violation({"pattern": "^a"}, "a")


def test_it_works_with_turnout_found_through_sys_path_and_after_a_fork(tmp_path):
    script = f"""
import asyncio, os, sys
sys.path += {sys.path!r}
from turnout.schemas.checking import violation
print(asyncio.run(violation({{"pattern": "^a"}}, "a")), flush=True)
if os.fork():
    os.wait()
print(asyncio.run(violation({{"pattern": "^a"}}, "a")), flush=True)
"""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)  # which has no Turnout
    done = subprocess.run([tmp_path / "bin" / "python", "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == (["None"] * 3, "")


async def test_a_value_that_is_nested_too_deeply():
    value = []
    for _ in range(2000):
        value = [value]
    with pytest.raises(Invalid, match="limit of 100 levels"):
        await violation({}, value)
