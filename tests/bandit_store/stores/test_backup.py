import gzip
import io
import time

import pytest

from tests.support.bandit_rig import Rig
from turnout_bandit import StoreError
from turnout_bandit.stores import backup
from turnout_bandit.stores.contract import Contents, Record
from turnout_bandit.teams import subject_of


def packed(contents):
    file = io.BytesIO()
    backup.write(contents, file)
    return file.getvalue()


def unpacked(data):
    return backup.read(io.BytesIO(data), "the file")


SOME = Contents([Record("a", b"\xff\n", None), Record("b", b"", 4e9)], {"log": [b"1", b"2"]})


async def test_what_was_learned_and_open_routes_move_to_another_store(rig, store):
    await rig.report("a/refund", "error", "error", "error")
    await rig.report("b/refund", "wrong_tool")
    route = await rig.route()
    await rig.bandit.feedback(route.id, "c/other", "success")
    await rig.store.swap({}, {"kept": b"1"}, append=[("log", b"1", 5), ("log", b"2", 5)])
    before = await rig.store.dump()

    assert await backup.restore(store, unpacked(packed(before)), subject_of) == len(before.records)
    moved, after = Rig(store), await store.dump()
    assert after.records == [(key, value, at and pytest.approx(at, abs=5)) for key, value, at in before.records]
    assert after.logs == {"log": [b"1", b"2"]}
    assert (await moved.scores(), await moved.state("a/refund")) == (await rig.scores(), "held")
    assert not (await moved.bandit.feedback(route.id, "c/other", "success")).applied


async def test_a_store_in_use_is_replaced_only_on_request_and_then_wholly(store):
    await store.swap({}, {"a": b"old", "gone": b"old"}, append=[("log", b"old", 9), ("gone", b"old", 9)])
    before, [(version, _)] = await store.dump(), await store.get(["a"])
    with pytest.raises(backup.NotEmpty):
        await backup.restore(store, SOME, subject_of)
    assert await store.dump() == before

    await backup.restore(store, SOME, subject_of, replace=True)
    after = await store.dump()
    assert ([record[:2] for record in after.records], after.logs) == ([("a", b"\xff\n"), ("b", b"")], SOME.logs)
    assert not await store.swap({"a": version}, {"a": b"stale"})


async def test_what_has_expired_since_the_backup_stays_gone(rig):
    assert await backup.restore(rig.store, Contents([Record("a", b"1", time.time() - 1)], {}), subject_of) == 0
    assert await rig.store.keys("") == []


def test_a_file_cut_anywhere_is_refused_and_a_changed_byte_is_never_misread():
    data = packed(SOME)
    for at in range(len(data)):
        with pytest.raises(backup.BadBackup):
            unpacked(data[:at])
        try:
            contents = unpacked(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        except StoreError:
            continue
        assert contents == SOME  # the byte was in gzip's time stamp, or in padding


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[: text.rindex(b'{"log"')], "cut short"),
        (lambda text: text.replace(b'"format":1', b'"format":2'), "has format 2"),
        (lambda text: text.replace(b'"key":"b"', b'"key":5'), "line 3"),
        (lambda text: b"[]", "not a backup"),
    ],
)
def test_an_edited_file_is_refused_with_the_cause(edit, message):
    with pytest.raises(StoreError, match=message):
        unpacked(gzip.compress(edit(gzip.decompress(packed(SOME)))))
