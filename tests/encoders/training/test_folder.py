import errno

import pytest

from turnout_encoders.training import Hyperparameters, TrainingError, TrainingReport, folder

REPORT = TrainingReport("base", None, Hyperparameters(), "cpu", 2, 0, 9, 1, (), 0)


def writer(text):
    def write(half):
        half.mkdir()
        (half / text).write_text(text)

    return write


def files(out):
    return sorted(path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["notes.txt", "training.json", "query"])
def test_someone_elses_folder_is_refused(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(TrainingError, match="is not empty"):
        folder.check_destination(tmp_path)
    assert files(tmp_path) == [name]


@pytest.mark.parametrize("out", ["file", "file/model"])
def test_a_path_that_cannot_be_written_is_refused_before_training(tmp_path, out):
    (tmp_path / "file").touch()
    with pytest.raises(TrainingError, match=r"Can't write the model to .*: Not a directory"):
        folder.check_destination(tmp_path / out)


def test_checking_leaves_nothing_behind(tmp_path):
    folder.check_destination(tmp_path / "models" / "new")
    assert list(tmp_path.iterdir()) == []


def test_a_second_run_replaces_the_model_and_nothing_else(tmp_path):
    folder.save(tmp_path, writer("old"), writer("old"), REPORT)
    (tmp_path / "notes.txt").touch()
    folder.check_destination(tmp_path)
    folder.save(tmp_path, writer("new"), writer("new"), REPORT)
    assert files(tmp_path) == ["notes.txt", "query/new", "tool/new", "training.json"]


def test_a_full_disk_leaves_the_earlier_model_whole(tmp_path):
    def full(half):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder.save(tmp_path, writer("old"), writer("old"), REPORT)
    with pytest.raises(TrainingError, match="No space left"):
        folder.save(tmp_path, writer("new"), full, REPORT)
    assert files(tmp_path) == ["query/old", "tool/old", "training.json"]
