"""Graphed steps equal eager ones. All but the capture itself is run here, and studies/gpu tests that."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from docstrata.members.network.training.cuda import buckets
from docstrata.members.network.training.cuda.buckets import LONGEST_DUMMY, Bucket
from docstrata.members.network.training.cuda.choosing import can_capture, make_stepper
from docstrata.members.network.training.cuda.graphs import GraphStepper
from docstrata.members.network.training.step import Stepper
from docstrata.ragged.batch import Batch, Forest, Segments
from docstrata.ragged.gpu.checked import CheckedBackend
from docstrata.ragged.reference import ReferenceBackend
from tests.ragged.gpu.samples import (
    CAPTURED,
    NO_DROPOUT,
    Rerun,
    distance,
    label_losses,
    make_corpus,
    make_network,
    train,
)

DATA = make_corpus(12, most_units=3, most_words=4)
# With the budget below: a batch of no words, batches that share a bucket, and one past the budget.
BATCHES = [[1, 2], [0], [3, 4, 5, 6], list(range(12)), [2, 1], [7, 8]]
BUDGET = {"train.token_budget": 32}


@pytest.fixture
def small_buckets(monkeypatch):
    monkeypatch.setattr(buckets, "SMALLEST_TOKEN_STEP", 16)
    monkeypatch.setattr(buckets, "LONGEST_DUMMY", 4)


def graphed(preset, overrides, recorder, backend=None):
    network, train_settings = make_network(preset, overrides)
    return GraphStepper(
        network, backend or ReferenceBackend(), train_settings, recorder, label_losses(train_settings)
    )


def eager(preset, overrides):
    network, train_settings = make_network(preset, overrides)
    return Stepper(network, ReferenceBackend(), train_settings, label_losses(train_settings))


def batch_of(unit_lengths, n_documents=1):
    units = Segments.of_lengths(unit_lengths)
    documents = Segments.of_lengths([len(part) for part in np.array_split(unit_lengths, n_documents)])
    heads = torch.where(documents.positions > 0, torch.arange(len(units)) - 1, -1)
    return Batch(torch.arange(units.n_rows), units, documents, Forest(heads, heads + 1))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 3) | st.integers(0, 3000), max_size=40), st.integers(1, 70))
def test_padding_keeps_the_batch_and_adds_only_short_dummies(unit_lengths, n_documents):
    batch, numbers = batch_of(unit_lengths, n_documents), np.arange(1, n_documents + 1)
    bucket = Bucket.holding(batch)
    padded, targets, shares = bucket.unpack(bucket.pack(batch, numbers, numbers / 8, pinned=False))
    for real, full in ((batch.units, padded.units), (batch.documents, padded.documents)):
        assert torch.equal(full.lengths[: len(real)], real.lengths)
        assert all(0 <= length <= LONGEST_DUMMY for length in full.lengths[len(real) :].tolist())
        assert full.offsets[-1] == full.n_rows
        assert full.offsets.data_ptr() % 16 == 0
    assert (len(padded.words), len(padded.units)) == (padded.units.n_rows, padded.documents.n_rows)
    assert torch.equal(padded.words[: len(batch.words)], batch.words)
    n_dummy_units, no_share = len(padded.units) - len(batch.units), [0] * (len(shares) - n_documents)
    assert padded.forest.heads.tolist() == batch.forest.heads.tolist() + [-1] * n_dummy_units
    assert (targets.tolist(), shares.tolist()) == ([*numbers, *no_share], [*numbers / 8, *no_share])


def test_batches_of_reviews_share_a_few_tight_buckets():
    random = np.random.default_rng(0)
    batches = [batch_of(random.integers(1, 42, random.integers(700, 1000)), 64) for _ in range(40)]
    assert len({Bucket.holding(batch) for batch in batches}) <= 8
    assert all(Bucket.holding(batch).n_tokens <= 1.25 * len(batch.words) for batch in batches)


@pytest.mark.usefixtures("small_buckets")
@pytest.mark.parametrize(
    ("preset", "overrides"),
    [
        *((preset, {}) for preset in CAPTURED),
        ("han", {"train.optimizer": "sgd", "train.lr": 0.1, "train.clip": 0.1}),
        ("strata", {"model.freeze_vectors": False, "train.schedule": "linear", "train.pretrained_lr": 0.01}),
        ("han", {"model.context": "sentence", "train.adversarial": 1.0, "train.ordinal": True}),
        ("han", {"train.optimizer": "sgd", "train.lr": 0.1, "train.schedule": "linear"}),
    ],
)
def test_losses_and_weights_equal_the_eager_steppers(preset, overrides):
    overrides, recorder = NO_DROPOUT | BUDGET | overrides, Rerun()
    # An eager step on no words at all gives most weights no gradient, where padding gives them zeros.
    batches = [batch for batch in BATCHES if batch != [0]]
    stepper = graphed(preset, overrides, recorder)
    losses, changes = train(stepper, DATA, batches)
    expected_losses, expected_changes = train(eager(preset, overrides), DATA, batches)
    assert recorder.n_replays == len(batches) - 1 > len(stepper.graphs) > 1
    torch.testing.assert_close(losses, expected_losses)
    assert distance(changes, expected_changes) < 1e-3


@pytest.mark.parametrize("preset", ["han-max", "discourse-full"])
def test_a_batch_of_nothing_but_padding_stays_finite(preset):
    stepper = graphed(preset, {}, Rerun())
    assert all(values.isfinite().all() for values in train(stepper, DATA, [[0], [0]]))
    assert not stepper.failed


@pytest.mark.usefixtures("small_buckets")
def test_the_check_passes_under_dropout_which_still_varies(caplog):
    losses, _ = train(graphed("han", {"model.dropout": 0.5, "train.lr": 1e-12}, Rerun()), DATA, [[1, 2]] * 3)
    assert len(set(losses.tolist())) == 3
    assert not caplog.records


class FailsToCapture(Rerun):
    def record(self, step):
        raise RuntimeError("operation not permitted when stream is capturing")


class ForgetsTheUpdate(Rerun):
    def warm_up(self, step):
        self.loss = step()
        return self.loss

    def record(self, step):
        return lambda: self.loss


class SpoilsTheSecondBucket(Rerun):
    def record(self, step):
        return (lambda: step() * torch.nan) if self.n_replays else super().record(step)


class FailsToReplay(Rerun):
    def record(self, step):
        replays = iter([super().record(step)])
        return lambda: next(replays)()


class BrokenPath(ReferenceBackend):
    name = "triton"

    def attend(self, *_):
        raise RuntimeError("out of resource: shared memory")


@pytest.mark.usefixtures("small_buckets")
@pytest.mark.parametrize(
    ("recorder", "backend", "reason"),
    [
        (FailsToCapture(), None, "operation not permitted"),
        (ForgetsTheUpdate(), None, "disagree on the weights"),
        (SpoilsTheSecondBucket(), None, "disagree on the loss"),
        (FailsToReplay(), None, "StopIteration"),
        (Rerun(), CheckedBackend(BrokenPath(), torch.device("cpu")), "the reference path waits for the host"),
    ],
)
def test_a_failure_falls_back_and_loses_no_step(caplog, recorder, backend, reason):
    batches = [[1, 2], [3, 4, 5, 6], [1, 2]]
    got = train(graphed("han", {}, recorder, backend), DATA, batches)
    assert max(map(distance, got, train(eager("han", {}), DATA, batches))) < 1e-3
    (warning,) = [record.getMessage() for record in caplog.records if record.name.endswith("graphs")]
    assert reason in warning


def test_no_room_for_the_snapshot_falls_back(caplog, monkeypatch):
    def no_room(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr("docstrata.members.network.training.cuda.graphs.Snapshot", no_room)
    got = train(graphed("han", {}, Rerun()), DATA, [[1, 2]] * 2)
    assert all(map(torch.equal, got, train(eager("han", {}), DATA, [[1, 2]] * 2)))
    (warning,) = caplog.messages
    assert "out of memory" in warning


def test_what_runs_eagerly():
    network, train_settings = make_network("hahnn-cnn")
    assert type(make_stepper(network, ReferenceBackend(), train_settings)) is Stepper
    assert can_capture(network.settings.model_copy(update={"hidden": 256}))
    assert not can_capture(network.settings.model_copy(update={"hidden": 257}))
    assert not can_capture(network.settings.model_copy(update={"kmax": 3}))
    for extra in ({"transformer": "any"}, {"paragraph_vector": 8}, {"subword_vectors": True}):
        assert not can_capture(network.settings.model_copy(update=extra))
