"""Each path's operations against torch's own layers, run on one segment at a time."""

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from docstrata.ragged.backends import choose_backend
from docstrata.ragged.batch import Forest, Rows, Segments
from docstrata.ragged.cpu.backend import CpuBackend
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.errors import UserError

backends = pytest.mark.parametrize(
    "backend", [ReferenceBackend(), CpuBackend()], ids=lambda backend: backend.name
)
shapes = st.lists(st.integers(0, 9), min_size=1, max_size=7).filter(any)


def inputs(lengths, indexed):
    torch.manual_seed(sum(lengths))
    table = torch.randn(5 if indexed else sum(lengths), 4, dtype=torch.float64, requires_grad=True)
    return Rows(table, torch.randint(5, (sum(lengths),)) if indexed else None)


def assert_same(actual, expected, leaves):
    torch.testing.assert_close(actual, expected)
    probe = torch.randn_like(expected)
    gradients = (
        torch.autograd.grad((each * probe).sum(), leaves, materialize_grads=True)
        for each in (actual, expected)
    )
    torch.testing.assert_close(*gradients)


@backends
@pytest.mark.parametrize("cell", [nn.GRU, nn.LSTM])
@given(lengths=shapes, indexed=st.booleans())
@example(lengths=[0, 1, 0], indexed=True)
def test_recurrence(backend, cell, lengths, indexed):
    rows, rnn = inputs(lengths, indexed), cell(4, 3, bidirectional=True).double()
    expected = torch.cat([rnn(part)[0] for part in rows.gather().split(lengths) if len(part)])
    assert_same(
        backend.recur(rnn, rows, Segments.of_lengths(lengths)), expected, [rows.table, *rnn.parameters()]
    )


@backends
@given(lengths=shapes, scale=st.sampled_from([1, 1000]))
def test_attention_is_a_true_softmax(backend, lengths, scale):
    states, projection = inputs(lengths, False).table, nn.Linear(4, 4).double()
    context = (scale * torch.randn(4, dtype=torch.float64)).requires_grad_()
    weights = [(projection(part).tanh() @ context).softmax(0) for part in states.split(lengths)]
    expected = torch.stack(
        [weight @ part for weight, part in zip(weights, states.split(lengths), strict=True)]
    )
    pooled, found = backend.attend(states, projection, context, Segments.of_lengths(lengths))
    torch.testing.assert_close(found, torch.cat(weights))
    assert_same(pooled, expected, [states, context, *projection.parameters()])


@backends
@given(
    lengths=shapes,
    indexed=st.booleans(),
    width=st.integers(1, 5),
    dilation=st.sampled_from([1, 2, 8]),
    causal=st.booleans(),
)
def test_convolution_stops_at_edges(backend, lengths, indexed, width, dilation, causal):
    rows, layer = inputs(lengths, indexed), nn.Conv1d(4, 3, width, dilation=dilation).double()
    padding = (width - 1, 0) if causal else ((width - 1) // 2, width // 2)
    parts = [
        functional.pad(part.T, [dilation * side for side in padding])
        for part in rows.gather().split(lengths)
        if len(part)
    ]
    actual = backend.convolve(layer, rows, Segments.of_lengths(lengths), causal)
    assert_same(actual, torch.cat([layer(part).T for part in parts]), [rows.table, *layer.parameters()])


def test_a_tree_5000_deep_needs_no_recursion():
    units = torch.full((5000, 2), 0.1, dtype=torch.float64, requires_grad=True)
    forest = Forest(torch.arange(5000) - 1, torch.zeros(5000, dtype=torch.int64))
    vectors, _ = CpuBackend().compose(
        units, forest, Segments.of_lengths([5000]), units.new_zeros(2, 2), None, False
    )
    vectors[0].sum().backward()
    # With zero attention weights every gate is a half, so the root is the fixed point of this map.
    torch.testing.assert_close(vectors[0], (0.1 + vectors[0] / 2).tanh())
    assert units.grad.isfinite().all()


def test_cpu_dropout_has_the_stated_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = CpuBackend().dropout(torch.ones(100_001, 3), 0.3)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.3] * 3, abs=0.006)
    assert dropped.mean() == pytest.approx(1, abs=0.006)


def test_the_fastest_path_is_the_default(monkeypatch):
    assert choose_backend(torch.device("cpu")).name == "cpu"
    monkeypatch.setenv("DOCSTRATA_PATH", "reference")
    assert choose_backend(torch.device("cpu")).name == "reference"
    monkeypatch.setenv("DOCSTRATA_PATH", "quick")
    with pytest.raises(UserError, match="DOCSTRATA_PATH"):
        choose_backend(torch.device("cpu"))
