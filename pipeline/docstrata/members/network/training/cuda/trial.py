"""Capture and replay a small network's training step in a child process, before a real one is captured."""

from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from docstrata.discourse.relations import RELATIONS
from docstrata.members.inputs.encoding import EncodedDocuments, Runs
from docstrata.members.network import layers
from docstrata.members.network.layers.composers import COMPOSERS
from docstrata.members.network.layers.network import Network
from docstrata.members.network.training.cuda.capture import CudaRecorder, Recorder
from docstrata.members.network.training.cuda.graphs import GraphStepper
from docstrata.ragged.gpu.verdicts import failure_in_child
from docstrata.ragged.reference import ReferenceBackend

if TYPE_CHECKING:
    from docstrata.config.sections import TrainSettings

CODE = (Path(__file__).parent, Path(__file__).parents[1], Path(layers.__file__).parent)
N_WORDS = 100
N_LABELS = 3
# The batches fill two buckets, whose graphs share a pool and take turns.
BATCHES = (range(4), range(4, 36), range(4), range(4, 36))
_STEP_SETTINGS = (
    "optimizer",
    "pretrained_lr",
    "relations_rate",
    "schedule",
    "warmup",
    "momentum",
    "clip",
    "adversarial",
    "adversarial_cap",
)


def graph_failure(network: Network, settings: "TrainSettings") -> str | None:
    """Return why such a network's step fails as a graph on its card, or None."""
    model = _with_standard_rates(vars(network.settings))
    train = _with_standard_rates({name: getattr(settings, name) for name in _STEP_SETTINGS})
    arguments = [model, train, network.vectors.shape[1]]
    return failure_in_child(_graph_trial, network.vectors.device, arguments, CODE)


def _with_standard_rates(values: Mapping[str, Any]) -> dict[str, Any]:
    """A step runs the same kernels at any rate but zero, so a search among rates needs one trial."""
    return {name: 0.1 if isinstance(value, float) and value else value for name, value in values.items()}


def _graph_trial(device: str, model: dict[str, Any], train: dict[str, Any], width: int) -> None:
    from docstrata.ragged.gpu.backend import TritonBackend

    replay_steps(model, train, width, TritonBackend(), CudaRecorder(torch.device(device)), device)


def replay_steps(
    model: dict[str, Any],
    train: dict[str, Any],
    width: int,
    backend: ReferenceBackend,
    recorder: Recorder,
    device: str,
) -> None:
    """Take a few graphed steps on random documents, and raise whatever goes wrong."""
    if model["composer"] not in COMPOSERS:  # a project's own is known only to the parent
        model = model | {"composer": "sequence"}
    model_settings: Any = SimpleNamespace(**model)
    train_settings: Any = SimpleNamespace(**train | {"lr": 0.001, "token_budget": None})
    torch.manual_seed(0)
    network = Network(model_settings, torch.randn(N_WORDS, width), N_LABELS).to(device)
    stepper = GraphStepper(network, backend, train_settings, recorder)

    random = np.random.default_rng(0)
    n_documents = max(map(max, BATCHES)) + 1
    corpus = random_documents(random, n_documents, most_units=12, most_words=30, n_words=N_WORDS)
    labels = random.integers(N_LABELS, size=n_documents)
    weights = np.ones(n_documents, np.float32)
    for batch in BATCHES:
        if not stepper.graphed_step(corpus, labels, weights, np.array(batch)).isfinite():
            raise ArithmeticError("a replayed step's loss is not finite")


def random_documents(
    random: np.random.Generator, n_documents: int, most_units: int, most_words: int, n_words: int
) -> EncodedDocuments:
    """Draw documents with random trees. The first has no units, and the second starts with an empty one.

    A sentence is two units, or a document's last one.
    """
    document_lengths = random.integers(1, most_units + 1, n_documents)
    document_lengths[:2] = 0, most_units
    unit_lengths = random.integers(1, most_words + 1, document_lengths.sum())
    unit_lengths[0] = 0
    positions = np.concatenate([np.arange(length) for length in document_lengths])
    sentence_lengths = np.add.reduceat(unit_lengths, np.flatnonzero(positions % 2 == 0))
    return EncodedDocuments(
        words=random.integers(n_words, size=unit_lengths.sum()),
        word_tokens=np.zeros(unit_lengths.sum(), np.int32),
        unit_lengths=unit_lengths,
        unit_tokens=np.zeros_like(unit_lengths),
        heads=np.where(positions > 0, random.integers(positions.clip(min=1)), -1),
        relations=random.integers(len(RELATIONS), size=len(positions)),
        document_lengths=document_lengths,
        sentence_lengths=Runs(sentence_lengths, (document_lengths + 1) // 2),
    )
