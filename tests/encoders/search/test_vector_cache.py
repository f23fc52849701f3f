import os
import subprocess
import sys
from dataclasses import replace

import numpy as np

from tests.support.search_rig import EVERYDAY, Recorder, loaded, search
from turnout_encoders.search import vector_cache
from turnout_encoders.search.vector_cache import VectorCache

# Writes as fast as it can, so that a kill is likely to land inside a transaction. The text "n" is the vector [n, n].
WRITER = """
import itertools, pathlib, sys, numpy
from turnout_encoders.search.vector_cache import VectorCache

class Numbers:
    fingerprint, dimension = "numbers", 2
    def encode(self, texts):
        return numpy.array([[int(text) % 1000] * 2 for text in texts], numpy.float32)

cache = VectorCache(Numbers(), pathlib.Path(sys.argv[1]))
for start in itertools.count(0, 10):
    cache.encode([str(number) for number in range(start, start + 10)])
    if start == 200:
        print("written", flush=True)
"""


def encoded_by_loading(documents, folder, **options):
    embedder = Recorder(**options)
    loaded(documents, folder, embedder)
    return embedder.texts


def test_a_restart_encodes_nothing_and_ranks_the_same(tmp_path):
    first, embedder = loaded(EVERYDAY, tmp_path), Recorder()
    assert search(loaded(EVERYDAY, tmp_path, embedder), "mail").hits == search(first, "mail").hits
    assert embedder.texts == []


def test_vectors_go_by_text_and_model(tmp_path):
    everything = encoded_by_loading(EVERYDAY, tmp_path)
    moved = [replace(EVERYDAY[0], id="new", description="Say if it rains."), *EVERYDAY[1:]]
    assert encoded_by_loading(moved, tmp_path) == ["Say if it rains."]
    assert encoded_by_loading(EVERYDAY, tmp_path, fingerprint="another") == everything


def test_vectors_that_are_not_used_give_way_to_those_that_are(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_cache, "KEPT", 8)
    cache = VectorCache(embedder := Recorder(), tmp_path)
    for number in range(20):
        cache.encode(["in use", f"passing {number}"])
    cache.encode(["passing 19", "passing 0"])
    assert [embedder.texts.count(text) for text in ("in use", "passing 19", "passing 0")] == [1, 1, 2]


def test_the_file_of_a_model_that_is_no_longer_used_goes(tmp_path):
    for model in ("old", "in use"):
        encoded_by_loading(EVERYDAY, tmp_path, fingerprint=model)
    for file in tmp_path.rglob("*.sqlite"):
        os.utime(file, (0, 0))
    assert encoded_by_loading(EVERYDAY, tmp_path, fingerprint="in use") == []
    assert len([*tmp_path.rglob("*.sqlite")]) == 1


def test_a_damaged_file_is_replaced(tmp_path, caplog):
    everything = encoded_by_loading(EVERYDAY, tmp_path)
    [file] = tmp_path.rglob("*.sqlite")
    file.write_bytes(b"not a database" * 1000)
    assert encoded_by_loading(EVERYDAY, tmp_path) == everything
    assert "can't be used" in caplog.text
    assert encoded_by_loading(EVERYDAY, tmp_path) == []


def test_a_folder_that_cannot_be_written_costs_one_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert search(loaded(EVERYDAY, tmp_path / "file"), "rain").hits[0].id == "get_weather"
    assert len(caplog.records) == 1


def test_processes_that_share_the_file_and_are_killed_leave_it_whole(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(3)]
    try:
        assert [writer.stdout.readline() for writer in writers] == [b"written\n"] * 3
    finally:
        for writer in writers:
            writer.kill()
            writer.communicate()
    embedder = Recorder("numbers")
    embedder.dimension = 2
    vectors = VectorCache(embedder, tmp_path).encode([str(number) for number in range(200)])
    assert embedder.texts == []
    assert np.array_equal(vectors[:, 1], np.arange(200))
