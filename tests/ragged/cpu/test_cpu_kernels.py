"""The compiled kernels, in float32, against the reference backend in float64."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn

from docstrata.benchmark.measure import MEASURABLE
from docstrata.config.resolve import resolve
from docstrata.members.network.layers.network import Network
from docstrata.ragged.batch import Forest, Rows, Segments
from docstrata.ragged.cpu import threads
from docstrata.ragged.cpu.backend import CpuBackend
from docstrata.ragged.reference import ReferenceBackend
from tests.corpora import random_documents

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
@example(lengths=[0, 130, 1, 0, 48, 0], width=50, scale=1)
def test_attention(lengths, width, scale):
    states, context = inputs(lengths, width).table, scale * torch.randn(width)
    assert_as_reference("attend", states, nn.Linear(width, width), context, Segments.of_lengths(lengths))


def test_attentions_result_may_be_changed_in_place():
    states, context = inputs([3, 5], 4).table.requires_grad_(), torch.randn(4)
    arguments = (states, nn.Linear(4, 4), context, Segments.of_lengths([3, 5]))
    pooled = [backend.attend(*arguments)[0].mul_(3) for backend in (CpuBackend(), ReferenceBackend())]
    torch.testing.assert_close(*(torch.autograd.grad(result.sum(), states) for result in pooled))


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


@given(lengths=shapes, width=widths)
def test_rectified_sum(lengths, width):
    rows = inputs(lengths, width).table
    assert_as_reference("add_and_rectify", rows, torch.randn_like(rows))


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


def test_dropout_scales_what_it_keeps_and_its_gradient_has_the_same_mask():
    rows = torch.randn(300, 301, requires_grad=True)
    dropped = CpuBackend().dropout(rows.T, 0.25)
    mask = (dropped != 0) / 0.75
    torch.testing.assert_close(dropped, rows.T * mask)
    torch.testing.assert_close(torch.autograd.grad(dropped.sum(), rows)[0], mask.T)


def lone_tanh(values):
    """A unit with no children passes through tanh alone."""
    n = len(values)
    forest = Forest(torch.full((n,), -1), torch.zeros(n, dtype=torch.int64))
    units = Segments.of_lengths([1] * n)
    return CpuBackend().compose(values[:, None], forest, units, torch.zeros(1, 1), None, False)[0][:, 0]


def test_tanh_is_accurate_and_saturates_exactly():
    values = torch.cat([torch.linspace(-12, 12, 100_001), torch.logspace(-30, 0, 100)])
    torch.testing.assert_close(lone_tanh(values).double(), values.double().tanh(), atol=0, rtol=4e-7)
    assert lone_tanh(torch.tensor([10, 1e30, torch.inf, -torch.inf])).tolist() == [1, 1, 1, -1]


SHAPES = [[3, 1, 0, 7, 2, 4], [1], [], [2, 35], [5, 2, 2, 1], [9] * 14]
presets = pytest.mark.parametrize("preset", MEASURABLE)


def network_and_corpus(preset):
    torch.manual_seed(0)
    settings = resolve({"model.name": preset, "model.hidden": 18, "model.filters": 6})
    return Network(settings.model, torch.randn(12, 5), 3).eval().requires_grad_(), random_documents(SHAPES)


@presets
def test_a_networks_outputs_and_gradients(preset):
    network, corpus = network_and_corpus(preset)
    found = []
    for backend, dtype in ((CpuBackend(), torch.float32), (ReferenceBackend(), torch.float64)):
        logits = network.to(dtype)(corpus.batch(np.arange(len(SHAPES))), backend).logits
        found.append([logits, *torch.autograd.grad(logits.square().sum(), network.parameters())])
    torch.testing.assert_close(*found, atol=2e-5, rtol=1e-4, check_dtype=False)


@presets
def test_a_document_reads_the_same_to_the_bit_whatever_its_neighbours(preset):
    network, corpus = network_and_corpus(preset)
    network.output = nn.Identity()  # torch's own product rounds by the size of the batch
    with torch.inference_mode():
        alone = [network(corpus.batch(np.array([i])), CpuBackend()).logits for i in range(len(SHAPES))]
        together = network(corpus.batch(np.arange(len(SHAPES))), CpuBackend()).logits
    assert torch.equal(together, torch.cat(alone))


@presets
def test_nan_reaches_its_own_document_and_no_other(preset):
    network, corpus = network_and_corpus(preset)
    batch = corpus.batch(np.arange(len(SHAPES)))
    vectors = network.read(batch).gather().detach()
    vectors[network.row_documents(batch) == 3, 2] = torch.nan
    logits = network(batch, CpuBackend(), vectors).logits
    assert logits.isnan().any(1).tolist() == [i == 3 for i in range(len(SHAPES))]
    logits.sum().backward()
    assert all(each.grad.isnan().any() for each in network.encoder.parameters())
    assert network.output.weight.grad.isnan().any()


def test_several_threads_can_predict_at_once():
    network, corpus = network_and_corpus("strata")

    @torch.no_grad()
    def predict(first):
        return network(corpus.batch(np.arange(first, len(SHAPES))), CpuBackend()).logits

    firsts = [0, 1, 3, 4] * 3
    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, pool.map(predict, firsts), map(predict, firsts)))


@pytest.mark.parametrize(
    "rows",
    [
        Rows(torch.ones(5, 3)),
        Rows(torch.ones(4, 4)),
        Rows(torch.ones(2, 4), torch.tensor([0, 1, 2, 0, 0])),
        Rows(torch.ones(2, 4), torch.tensor([0, 1, -1, 0, 0])),
    ],
)
def test_rows_that_do_not_fit_raise_an_error(rows):
    backend, segments = CpuBackend(), Segments.of_lengths([2, 3])
    with pytest.raises((RuntimeError, IndexError)):
        backend.recur(nn.GRU(4, 3, bidirectional=True), rows, segments)
    with pytest.raises((RuntimeError, IndexError)):
        backend.convolve(nn.Conv1d(4, 3, 2), rows, segments, True)
