import sys

from turnout_gate import Plugin


def test_a_files_path_may_hold_a_drive_letter(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    folder = tmp_path if tmp_path.drive else tmp_path / "C:"
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text("from turnout_gate.simulators.cluster import Cluster as Mine")
    assert "scale" in Plugin(f"{folder / 'mine.py'}:Mine").build().actions
