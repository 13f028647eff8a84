"""Small networks and corpora for the tests of the GPU path."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from docstrata.config.resolve import NETWORKS, resolve
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network
from docstrata.members.network.training.cuda.trial import random_documents
from docstrata.targets import DEFAULT_TARGET

N_WORDS, N_LABELS = 30, 3
CAPTURED = [name for name in NETWORKS if name != "cnn-char"]
NO_DROPOUT = {"model.dropout": 0.0, "model.vector_dropout": 0.0, "model.front_dropout": 0.0}


class Labelled(NamedTuple):
    corpus: EncodedDocuments
    labels: np.ndarray
    weights: np.ndarray


def make_network(preset, overrides=None, device="cpu"):
    """The same weights on every call, and the preset's training settings."""
    settings = resolve({"model.name": preset, "model.hidden": 5, "model.filters": 4} | (overrides or {}))
    torch.manual_seed(0)
    return Network(settings.model, torch.randn(N_WORDS, 6), N_LABELS).to(device), settings.train


def label_losses(settings):
    return partial(DEFAULT_TARGET.losses, settings=settings)


def make_corpus(n_documents, most_units, most_words):
    random = np.random.default_rng(0)
    corpus = random_documents(random, n_documents, most_units, most_words, N_WORDS)
    weights = random.uniform(0.5, 2, n_documents).astype(np.float32)
    return Labelled(corpus, random.integers(N_LABELS, size=n_documents), weights)


def train(stepper, data, batches):
    """The losses, and the change in the weights as one vector."""
    before = torch.nn.utils.parameters_to_vector(stepper.network.parameters()).detach()
    losses = []
    for loss in stepper.run(*data, [np.array(batch) for batch in batches]):
        losses.append(loss)
        stepper.set_learning_rate(len(losses) / len(batches))
    return torch.stack(losses).cpu(), (
        torch.nn.utils.parameters_to_vector(stepper.network.parameters()) - before
    ).detach().cpu()


def distance(got, expected):
    return float((got.detach().cpu() - expected.detach()).norm() / expected.detach().norm())


class Rerun:
    """Stands in for CUDA graphs. Like them, it runs nothing while recording and reuses one result tensor."""

    def __init__(self):
        self.n_replays = 0

    def warm_up(self, step):
        return step()

    def record(self, step):
        result = []

        def replay():
            self.n_replays += 1
            loss = step()
            result[:] = [result[0].copy_(loss) if result else loss]
            return result[0]

        return replay
