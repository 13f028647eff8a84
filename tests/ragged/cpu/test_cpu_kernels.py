"""The compiled kernels, in float32, against the reference backend in float64."""

import copy

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn

from docstrata.ragged.batch import Forest, Rows, Segments
from docstrata.ragged.cpu import threads
from docstrata.ragged.cpu.backend import CpuBackend
from docstrata.ragged.cpu.random_bits import random_bits
from docstrata.ragged.reference import ReferenceBackend

# More segments than one group holds, and widths on both sides of a whole number of lanes.
shapes = st.lists(st.integers(0, 12), min_size=1, max_size=30).filter(any)
widths = st.sampled_from([1, 3, 16, 32, 50, 65])


@pytest.fixture(autouse=True, scope="module", params=[1, 3], ids="{} threads".format)
def thread_count(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "SMALLEST_PART", 1)
        torch.set_num_threads(request.param)
        yield
    torch.set_num_threads(1)


def inputs(lengths, width, indexed=False):
    torch.manual_seed(sum(lengths))
    table = torch.randn(9 if indexed else sum(lengths), width)
    return Rows(table, torch.randint(1, 9, (sum(lengths),)) if indexed else None)


def outcome(backend, dtype, operation, arguments):
    """The results, and the gradient of every weight and input."""
    own, leaves = [], []
    for argument in copy.deepcopy(arguments):
        if isinstance(argument, nn.Module):
            leaves += argument.to(dtype).parameters()
        elif isinstance(argument, Rows):
            leaves.append(argument.table.to(dtype).requires_grad_())
            argument = Rows(leaves[-1], argument.index)
        elif isinstance(argument, torch.Tensor):
            leaves.append(argument := argument.to(dtype).requires_grad_())
        own.append(argument)
    results = getattr(backend, operation)(*own)
    results = results if isinstance(results, tuple) else (results,)
    probe = torch.randn(results[0].shape, generator=torch.Generator().manual_seed(0)).to(dtype)
    with torch.no_grad():
        again = getattr(backend, operation)(*own)
    gradients = torch.autograd.grad(results[0], leaves, probe, materialize_grads=True)
    return [each.double() for each in (*results, again[0] if len(results) > 1 else again, *gradients)]


def assert_as_reference(operation, *arguments):
    actual = outcome(CpuBackend(), torch.float32, operation, arguments)
    expected = outcome(ReferenceBackend(), torch.float64, operation, arguments)
    for found, wanted in zip(actual, expected, strict=True):
        torch.testing.assert_close(found, wanted, rtol=0, atol=2e-5 * max(1, wanted.abs().max().item()))
    assert all(map(torch.equal, actual, outcome(CpuBackend(), torch.float32, operation, arguments)))


@pytest.mark.parametrize("cell", [nn.GRU, nn.LSTM])
@given(lengths=shapes, width=widths, hidden=widths, indexed=st.booleans())
@example(lengths=[0, 1, 0], width=3, hidden=50, indexed=True)
@example(lengths=[150, 2] + [0] * 13, width=3, hidden=50, indexed=False)
def test_recurrence(cell, lengths, width, hidden, indexed):
    rows = inputs(lengths, width, indexed)
    assert_as_reference("recur", cell(width, hidden, bidirectional=True), rows, Segments.of_lengths(lengths))


@given(lengths=shapes, width=widths, scale=st.sampled_from([0.1, 1]))
def test_attention(lengths, width, scale):
    states, context = inputs(lengths, width).table, scale * torch.randn(width)
    assert_as_reference("attend", states, nn.Linear(width, width), context, Segments.of_lengths(lengths))


@pytest.mark.parametrize("pooling", ["mean", "max"])
@given(lengths=shapes, width=widths, with_ties=st.booleans())
def test_pooling(pooling, lengths, width, with_ties):
    states = inputs(lengths, width, with_ties).gather()
    assert_as_reference("pool", states, Segments.of_lengths(lengths), pooling)


@given(lengths=shapes, width=widths)
def test_gathering(lengths, width):
    assert_as_reference("gather", inputs(lengths, width, indexed=True))


@given(
    lengths=shapes,
    sizes=st.tuples(widths, widths, st.integers(1, 5)),
    dilation=st.sampled_from([1, 2, 8]),
    causal=st.booleans(),
    indexed=st.booleans(),
)
def test_convolution(lengths, sizes, dilation, causal, indexed):
    rows, layer = inputs(lengths, sizes[0], indexed), nn.Conv1d(*sizes, dilation=dilation)
    assert_as_reference("convolve", layer, rows, Segments.of_lengths(lengths), causal)


@given(lengths=shapes, width=widths, filters=widths, indexed=st.booleans())
@example(lengths=[300, 1, 400], width=3, filters=3, indexed=False)
def test_rectified_branches(lengths, width, filters, indexed):
    rows = inputs(lengths, width, indexed)
    branches = nn.ModuleList(nn.Conv1d(width, filters, size) for size in (4, 1, 3))
    assert_as_reference("convolve_and_rectify", branches, rows, Segments.of_lengths(lengths), False)


def random_forest(lengths, n_relations):
    heads = []
    for length in lengths:
        order = (len(heads) + torch.randperm(length)).tolist()
        own = {unit: order[torch.randint(place, ())] if place else -1 for place, unit in enumerate(order)}
        heads += [own[unit] for unit in sorted(own)]
    return Forest(torch.tensor(heads), torch.randint(n_relations, (len(heads),)))


@pytest.mark.parametrize("softmax", [False, True])
@given(lengths=shapes, width=widths, related=st.booleans())
def test_trees(softmax, lengths, width, related):
    units, forest = inputs(lengths, width).table, random_forest(lengths, 3)
    attention, *relations = torch.randn(5, width, width) / width**0.5
    relations = torch.stack(relations) if related else None
    assert_as_reference("compose", units, forest, Segments.of_lengths(lengths), attention, relations, softmax)


@pytest.mark.parametrize("earlier", [0, 1, 623, 624, 1000])
def test_random_bits_are_torchs_own(earlier):
    def draw(bits):
        torch.manual_seed(3)
        torch.rand(earlier)
        return [bits(count) for count in (312 * 70, 30_001, 5, 20_000)], torch.get_rng_state(), torch.randn(3)

    expected = draw(lambda count: torch.empty(count, dtype=torch.int64).random_(-(2**63), None))
    torch.testing.assert_close(draw(random_bits), expected, rtol=0, atol=0)
