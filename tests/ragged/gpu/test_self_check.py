"""The path is chosen by itself, checks itself on first use, and falls back with a warning."""

import importlib
import sys
from unittest import mock

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from docstrata.ragged import backends
from docstrata.ragged.gpu import attention, checked, convolution, recurrence, trees
from docstrata.ragged.gpu.backend import TritonBackend
from docstrata.ragged.gpu.checked import CheckedBackend
from docstrata.ragged.reference import ReferenceBackend
from tests.ragged.gpu.samples import distance, make_corpus, make_network


@triton.jit
def wrong_tanh(x):
    return tl.minimum(tl.maximum(x, -1.0), 1.0)


@pytest.fixture(autouse=True)
def _short_trials(monkeypatch):
    monkeypatch.setattr(checked, "LENGTHS", (3, 0, 1))


@pytest.fixture
def predict(device, tolerance):
    """Runs a preset on a path, and requires the reference's logits."""
    batch = make_corpus(2, most_units=2, most_words=2).corpus.batch(np.arange(2))

    def run(preset, backend):
        network = make_network(preset)[0].eval()
        random_state = torch.get_rng_state()
        with torch.inference_mode():
            expected = network(batch, ReferenceBackend()).logits
        network.to(device)
        with torch.inference_mode():
            assert distance(network(batch.to(device), backend).logits, expected) < tolerance
        assert torch.equal(torch.get_rng_state(), random_state)

    return run


def test_sound_kernels_are_checked_once_and_kept(device, predict, caplog, monkeypatch):
    backend = CheckedBackend(TritonBackend(), device)
    predict("discourse-han", backend)
    assert len(backend.passed) == 3
    monkeypatch.setattr(checked, "TOLERANCE", -1)
    predict("discourse-han", backend)
    assert backend.name == "triton"
    assert not caplog.records


@pytest.mark.skipif(torch.cuda.is_available(), reason="a compiled kernel does not see a patched global")
def test_a_wrong_kernel_falls_back(device, predict, caplog, monkeypatch):
    monkeypatch.setattr(attention, "tanh", wrong_tanh)
    backend = CheckedBackend(TritonBackend(), device)
    predict("han", backend)
    assert backend.name == "reference"
    assert len(caplog.records) == 1
    assert "attend differs from the reference" in caplog.text


@pytest.mark.parametrize(
    ("preset", "module", "kernel", "operation"),
    [
        ("han", recurrence, "_backward", "recur"),
        ("hahnn-cnn", convolution, "spread_taps", "convolve"),
        ("discourse-full", trees, "tree_backward", "compose"),
    ],
)
def test_wrong_gradients_alone_fall_back(
    device, predict, caplog, monkeypatch, preset, module, kernel, operation
):
    right = module.launch

    def launch(launched, grid, first, *arguments, **constants):
        right(
            launched,
            grid,
            1.1 * first if launched.fn.__name__.endswith(kernel) else first,
            *arguments,
            **constants,
        )

    monkeypatch.setattr(module, "launch", launch)
    backend = CheckedBackend(TritonBackend(), device)
    predict(preset, backend)
    assert backend.name == "reference"
    assert f"{operation} differs from the reference" in caplog.text


def test_a_kernel_that_does_not_compile_falls_back(device, predict, caplog, monkeypatch):
    monkeypatch.setattr(recurrence, "GROUP", 17)  # Triton takes only powers of two
    backend = CheckedBackend(TritonBackend(), device)
    predict("han", backend)
    assert backend.name == "reference"
    assert "recur raised" in caplog.text


def test_a_gpu_gets_the_checked_triton_path(monkeypatch):
    monkeypatch.delenv("DOCSTRATA_PATH", raising=False)
    backend = backends.choose_backend(torch.device("cuda:0"))
    assert isinstance(backend, CheckedBackend)
    assert backend.name == "triton" and backend.in_child
    monkeypatch.setenv("DOCSTRATA_PATH", "reference")
    assert backends.choose_backend(torch.device("cuda:0")).name == "reference"


def test_without_triton_training_imports_and_a_gpu_gets_the_reference(monkeypatch, caplog):
    monkeypatch.delenv("DOCSTRATA_PATH", raising=False)
    # A first import keeps other packages out of what the patch below undoes.
    importlib.import_module("docstrata.members.network.training.cuda.choosing")
    with mock.patch.dict(sys.modules, {"triton": None}):
        for name in [name for name in sys.modules if name.partition(".")[0] == "docstrata"]:
            del sys.modules[name]
        importlib.import_module("docstrata.members.network.training.cuda.choosing")
        backend = importlib.import_module("docstrata.ragged.backends").choose_backend(torch.device("cuda:0"))
    assert backend.name == "reference"
    assert "cannot load" in caplog.text
