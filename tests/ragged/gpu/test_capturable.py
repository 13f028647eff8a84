"""A graph replays the calls that it saw once. So a step may not read a value on the host, and must make
the same calls, with the same shapes and numbers, for every batch in its bucket."""

import re

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from docstrata.members.network.training.cuda.buckets import Bucket
from docstrata.members.network.training.cuda.graphs import GraphStepper
from docstrata.ragged.gpu.backend import TritonBackend
from docstrata.ragged.gpu.convolution import sum_taps
from docstrata.ragged.reference import ReferenceBackend
from tests.ragged.gpu.samples import CAPTURED, Rerun, label_losses, make_corpus, make_network

aten = torch.ops.aten
BUCKET = Bucket(n_tokens=64, n_units=32, n_documents=8)
# lift_fresh is how a tensor made from Python or NumPy values enters.
UNTAGGED = {aten.lift_fresh, aten.masked_scatter, aten.masked_scatter_}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class Trace(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.waits = [], []

    def note(self, name, *arguments):
        def outline(value):
            return (value.shape, value.stride(), value.dtype) if isinstance(value, torch.Tensor) else value

        self.calls.append((name, tree_map(outline, arguments)))

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        named = named or {}
        if operation.namespace == "aten":
            self.note(str(operation), arguments, named)
            if waits_for_values(operation, arguments, named):
                self.waits.append(str(operation))
        return operation(*arguments, **named)


def waits_for_values(operation, arguments, named):
    if operation.overloadpacket in INDEXING:
        return any(index is not None and index.dtype == torch.bool for index in arguments[1])
    if operation.overloadpacket is aten.repeat_interleave:
        return named.get("output_size") is None
    tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    return operation.overloadpacket in UNTAGGED or bool(tags & set(operation.tags))


def trace_steps(preset, overrides, backend):
    """A trace for each of two unlike batches. Launches are noted and not run, so the values mean nothing."""
    data = make_corpus(6, most_units=4, most_words=5)
    network, settings = make_network(preset, overrides)
    stepper, traces = GraphStepper(network, backend, settings, Rerun(), label_losses(settings)), []
    for documents in map(np.array, ([1], [0, 1, 2, 3], [4, 5])):
        buffer = BUCKET.pack(
            data.corpus.batch(documents), data.labels[documents], data.weights[documents], False
        )
        traces.append(Trace())
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                type(sum_taps),
                "__getitem__",
                lambda kernel, grid: lambda *given, **named: traces[-1].note(kernel, grid, given, named),
            )
            for name in ("tolist", "numpy", "cpu"):  # these pass no dispatcher on a CPU
                read = getattr(torch.Tensor, name)
                patch.setattr(
                    torch.Tensor,
                    name,
                    lambda tensor, read=read: traces[-1].waits.append(read) or read(tensor),
                )
            with traces[-1]:
                stepper.padded_step(BUCKET, buffer)
    return traces[1:]  # the first is the warm-up, which makes the optimiser's state


@pytest.mark.parametrize(
    ("preset", "overrides"),
    [
        *((preset, {}) for preset in CAPTURED),
        ("discourse-full", {"model.tree_attention": "softmax", "train.optimizer": "sgd", "model.hidden": 70}),
        ("strata", {"model.word_dropout": 0.1, "train.schedule": "linear", "train.ordinal": True}),
        ("strata", {"model.composer": "self-attention"}),
        ("strata", {"model.freeze_vectors": False, "train.pretrained_lr": 0.01}),
    ],
)
def test_the_step_can_be_captured(preset, overrides):
    first, second = trace_steps(preset, overrides, TritonBackend())
    assert first.waits == []
    assert first.calls == second.calls
    assert any(isinstance(name, type(sum_taps)) for name, _ in first.calls)


@pytest.mark.parametrize("overrides", [{}, {"model.freeze_vectors": False}])
def test_a_step_of_strata_has_no_atomic_sums(overrides):
    """On a GPU their order varies, so two runs with one seed would differ."""
    called = {name for name, _ in trace_steps("strata", overrides, TritonBackend())[0].calls}
    assert "aten.linalg_vector_norm.default" in called
    assert [name for name in map(str, called) if re.search("index_add|scatter_(add|reduce)", name)] == []


def test_the_trace_shows_that_the_reference_cannot():
    first, second = trace_steps("discourse-full", {}, ReferenceBackend())
    assert {"aten.bincount.default", "aten.lift_fresh.default", torch.Tensor.tolist} <= set(first.waits)
    assert first.calls != second.calls
