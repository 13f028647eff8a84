"""Small networks and corpora for the tests of the GPU path."""

from typing import NamedTuple

import numpy as np
import torch

from docstrata.config.resolve import NETWORKS, resolve
from docstrata.discourse.relations import RELATIONS
from docstrata.members.inputs.encoding import EncodedDocuments, Runs
from docstrata.members.network.layers.network import Network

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


def make_corpus(n_documents, most_units, most_words):
    """Random trees. The first document has no units, and the second starts with a unit of no words.

    A sentence is two units, or a document's last one.
    """
    random = np.random.default_rng(0)
    document_lengths = random.integers(1, most_units + 1, n_documents)
    document_lengths[:2] = 0, most_units
    unit_lengths = random.integers(1, most_words + 1, document_lengths.sum())
    unit_lengths[0] = 0
    places = np.concatenate([np.arange(length) for length in document_lengths])
    sentence_lengths = np.add.reduceat(unit_lengths, np.flatnonzero(places % 2 == 0))
    corpus = EncodedDocuments(
        words=random.integers(N_WORDS, size=unit_lengths.sum()),
        word_tokens=np.zeros(unit_lengths.sum(), np.int32),
        unit_lengths=unit_lengths,
        unit_tokens=np.zeros_like(unit_lengths),
        heads=np.where(places > 0, random.integers(places.clip(min=1)), -1),
        relations=random.integers(len(RELATIONS), size=len(places)),
        document_lengths=document_lengths,
        sentence_lengths=Runs(sentence_lengths, -(-document_lengths // 2)),
    )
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
