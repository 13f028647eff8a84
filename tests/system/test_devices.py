"""Choosing a GPU and loading onto it, with stand-ins for torch's view of the machine."""

from types import SimpleNamespace

import pytest
import torch

import docstrata
from docstrata.discourse.parser import Parser
from docstrata.discourse.weights import SHIPPED_WEIGHTS
from docstrata.members.encoder.gpu import find_gpu
from docstrata.stack.folder import read_model
from docstrata.system import runtime
from docstrata.system.runtime import choose_device
from tests.small_models import TREES


@pytest.fixture(autouse=True)
def _forget_the_card():
    runtime.gpu_works.cache_clear()
    yield
    runtime.gpu_works.cache_clear()


def pretend(monkeypatch, built=True, available=True, count=1):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)


def test_a_gpu_is_the_default_except_in_these_tests(monkeypatch):
    pretend(monkeypatch)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.zeros(shape))
    assert choose_device().type == "cpu"
    monkeypatch.delenv("DOCSTRATA_DEVICE")
    assert choose_device().type == "cuda"


@pytest.fixture
def unsupported_card(monkeypatch):
    def ones(*shape, real=torch.ones, **options):
        if str(options.get("device")).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return real(*shape, **options)

    pretend(monkeypatch)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr("docstrata.members.encoder.gpu.ctypes", SimpleNamespace(CDLL=str))
    monkeypatch.delenv("DOCSTRATA_DEVICE")


def test_a_card_that_torch_has_no_kernels_for_is_passed_over_with_one_warning(unsupported_card, caplog):
    assert choose_device().type == "cpu"
    assert find_gpu(None) is None
    model = docstrata.load(TREES)
    from_a_gpu = docstrata.Classifier(read_model(TREES, "cuda"))  # as a pickle that was made on one asks
    assert from_a_gpu.predict(["Good."]) == model.predict(["Good."])
    (warning,) = caplog.messages
    assert "no kernel image" in warning


def test_it_is_refused_by_name_and_under_torchrun(unsupported_card, monkeypatch):
    with pytest.raises(docstrata.UserError, match=r"no kernel image.*choose cpu"):
        choose_device("cuda")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(docstrata.UserError, match="no kernel image"):
        choose_device()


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
