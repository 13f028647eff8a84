"""Whole networks, and whole training steps, on the Triton path."""

import numpy as np
import pytest
import torch

from docstrata.members.network.training.cuda import buckets
from docstrata.members.network.training.cuda.graphs import GraphStepper
from docstrata.members.network.training.step import Stepper
from docstrata.ragged.gpu.backend import TritonBackend
from docstrata.ragged.reference import ReferenceBackend
from tests.ragged.gpu.samples import CAPTURED, NO_DROPOUT, Rerun, distance, make_corpus, make_network, train


@pytest.mark.parametrize("preset", CAPTURED)
def test_outputs_and_gradients_equal_the_reference(device, tolerance, preset):
    batch = make_corpus(3, most_units=3, most_words=2).corpus.batch(np.arange(3))

    def run(backend, place):
        network, _ = make_network(preset, NO_DROPOUT | {"model.freeze_vectors": False}, place)
        output = network(batch.to(place), backend)
        output.logits.sin().sum().backward()
        gradients = torch.cat([parameter.grad.flatten() for parameter in network.parameters()])
        return [gradients, *(values for values in output if values is not None)]

    for got, expected in zip(
        run(TritonBackend(), device), run(ReferenceBackend(), torch.device("cpu")), strict=True
    ):
        assert distance(got, expected) < tolerance


def test_padded_steps_and_a_batch_past_every_bucket_equal_the_reference(device, tolerance, monkeypatch):
    monkeypatch.setattr(buckets, "SMALLEST_TOKEN_STEP", 8)
    monkeypatch.setattr(buckets, "LONGEST_DUMMY", 2)
    data, batches = make_corpus(5, most_units=3, most_words=2), [[0, 1], [1, 2, 3, 4]]
    overrides = NO_DROPOUT | {"train.token_budget": 8, "train.optimizer": "sgd", "train.lr": 0.1}
    network, settings = make_network("discourse-han", overrides, device)
    recorder = Rerun()
    got = train(GraphStepper(network, TritonBackend(), settings, recorder), data, batches)
    expected = train(
        Stepper(make_network("discourse-han", overrides)[0], ReferenceBackend(), settings), data, batches
    )
    assert recorder.n_replays == 1
    assert max(map(distance, got, expected)) < tolerance
