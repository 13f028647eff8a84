"""Choosing a GPU and loading onto it, with stand-ins for torch's view of the machine."""

import pytest
import torch

import docstrata
from docstrata.discourse.parser import Parser
from docstrata.discourse.weights import SHIPPED_WEIGHTS
from docstrata.system.runtime import choose_device
from tests.small_models import TREES


def pretend(monkeypatch, built=True, available=True, count=1):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)


def test_a_gpu_is_the_default_except_in_these_tests(monkeypatch):
    pretend(monkeypatch)
    assert choose_device().type == "cpu"
    monkeypatch.delenv("DOCSTRATA_DEVICE")
    assert choose_device().type == "cuda"


@pytest.mark.parametrize(
    ("name", "machine", "message"),
    [
        ("cuda", (False, False, 0), "this build of torch has no CUDA"),
        ("cuda:0", (True, False, 0), "working NVIDIA driver"),
        ("cuda", (True, False, 1), "working NVIDIA driver"),
        ("cuda:1", (True, True, 1), "choose among cpu, cuda, cuda:0"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_refused(monkeypatch, name, machine, message):
    pretend(monkeypatch, *machine)
    with pytest.raises(docstrata.UserError, match=message):
        choose_device(name)


@pytest.mark.parametrize(
    "load", [lambda: docstrata.load(TREES), lambda: Parser.load(SHIPPED_WEIGHTS)], ids=["model", "parser"]
)
@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 MiB"), "too little free memory"),
        (RuntimeError("CUDA error: out of memory\nCompile with..."), "too little free memory"),
        (
            RuntimeError("CUDA error: device is busy\nCompile with..."),
            r"GPU failed \(CUDA error: device is busy\)",
        ),
    ],
)
def test_a_full_or_busy_gpu_is_not_a_damaged_file(monkeypatch, load, failure, message):
    def fail(*_):
        raise failure

    monkeypatch.setattr(torch.nn.Module, "to", fail)
    with pytest.raises(docstrata.UserError, match=message):
        load()
