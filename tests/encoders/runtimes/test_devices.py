import os
import subprocess
import sys

import pytest
import torch

from tests.support.installs import borrow
from tests.support.machine import ROOT
from turnout_encoders.runtimes import devices
from turnout_encoders.types import ModelError

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


def fail(*_, **__):
    raise RuntimeError(f"{NO_KERNEL}\nCUDA kernel errors might be asynchronously reported")


@pytest.fixture(autouse=True)
def a_card_without_kernels(monkeypatch):
    monkeypatch.setattr(devices, "_has_driver", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch, "ones", fail)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ((torch.version, "cuda", None), "no CUDA"),
        ((), NO_KERNEL),
    ],
)
def test_auto_takes_the_cpu_and_says_why(fault, reason, monkeypatch, caplog):
    if fault:
        monkeypatch.setattr(*fault)
    assert devices.choose_device("auto") == "cpu"
    assert reason in caplog.text


def test_without_torch_auto_takes_the_cpu_and_gives_the_command(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert devices.choose_device("auto") == "cpu"
    assert caplog.text.endswith("pip install torch\n")


def test_a_gpu_that_was_asked_for_is_an_error():
    with pytest.raises(ModelError, match=f"cuda:1 is not available.*{NO_KERNEL}"):
        devices.choose_device("cuda:1")


def test_without_a_driver_nothing_is_said(monkeypatch, caplog):
    monkeypatch.setattr(devices, "_has_driver", bool)
    assert (devices.choose_device("auto"), caplog.text) == ("cpu", "")


def test_the_gpu_smoke_test_imports_nothing_beyond_sentence_transformers(tmp_path):
    borrow(["sentence-transformers"], tmp_path)
    path = os.pathsep.join(map(str, [tmp_path, ROOT / "service", ROOT / "encoders"]))
    command = [sys.executable, "-S", "-c", "import tests.encoders.runtimes.test_cuda, benchmarks.speed.gpu"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": path}, check=True)
