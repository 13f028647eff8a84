"""Time the fastest backend and plain PyTorch on the same batches, turn about, in one process.

This file needs only torch, NumPy and PyArrow.
"""

import copy
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch

from docstrata.benchmark.costs import seconds
from docstrata.benchmark.padded import PaddedBackend
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network
from docstrata.members.network.scoring import predict_logits
from docstrata.members.network.training.cuda.choosing import make_stepper
from docstrata.members.network.training.step import Stepper
from docstrata.ragged.backends import choose_backend
from docstrata.ragged.reference import ReferenceBackend

if TYPE_CHECKING:
    from docstrata.config.sections import ModelSettings, TrainSettings

BATCH_SIZE = 64
PASSES = 5
DEFAULT_BATCHES = {"cpu": 3, "cuda": 20}
FAMILIES = ("han", "strata", "hahnn-cnn", "hahnn-tcn", "discourse-full", "discourse-han")
BASELINES = {
    "padded by length": PaddedBackend(by_length=True),
    "packed": ReferenceBackend(),
    "padded": PaddedBackend(by_length=False),
}

Runner = Callable[[list[np.ndarray]], object]  # it takes each batch's documents


@dataclass(frozen=True)
class Timing:
    """A timing compares the two sides on one network and mode. Times are medians, for one batch."""

    tokens_per_s: float
    baseline_tokens_per_s: float
    path: str  # the backend's name
    baseline: str
    ms: float
    baseline_ms: float


def seeded_network(settings: "ModelSettings", n_words: int, width: int) -> Network:
    """Build an untrained network of two labels, with random word vectors."""
    torch.manual_seed(0)
    return Network(settings, 0.5 * torch.randn(n_words, width), 2)


def shuffled_batches(corpus: EncodedDocuments) -> list[np.ndarray]:
    """Deal the documents into the batches that are timed."""
    return list(np.random.default_rng(0).permutation(len(corpus)).reshape(-1, BATCH_SIZE))


def time_both(network: Network, corpus: EncodedDocuments, settings: "TrainSettings", mode: str) -> Timing:
    """Time "train" or "predict" on the network's device."""
    device = network.vectors.device
    batches = shuffled_batches(corpus)
    plain = {name: make_runner(network, corpus, settings, mode, kind) for name, kind in BASELINES.items()}
    baseline = _quickest(plain, batches[:1], device)
    backend = choose_backend(device)
    fastest = make_runner(network, corpus, settings, mode, backend, make_stepper)

    times = []
    baseline_times = []
    for _ in range(1 + PASSES):
        times.append(seconds(partial(fastest, batches), device))
        baseline_times.append(seconds(partial(plain[baseline], batches), device))
    # The first pass only warms up.
    median = statistics.median(times[1:])
    baseline_median = statistics.median(baseline_times[1:])
    return Timing(
        tokens_per_s=len(corpus.words) / median,
        baseline_tokens_per_s=len(corpus.words) / baseline_median,
        path=backend.name,
        baseline=baseline,
        ms=1000 * median / len(batches),
        baseline_ms=1000 * baseline_median / len(batches),
    )


def make_runner(
    network: Network,
    corpus: EncodedDocuments,
    settings: "TrainSettings",
    mode: str,
    backend: ReferenceBackend,
    make: Callable[..., Stepper] = Stepper,
) -> Runner:
    """Make a function that trains or predicts on batches, with a copy of the network."""
    network = copy.deepcopy(network).to(network.vectors.device)  # `to` packs cuDNN's weights again
    if mode == "predict":
        return lambda batches: [predict_logits(network, backend, corpus, documents) for documents in batches]
    labels = np.arange(len(corpus)) % 2
    weights = np.ones(len(corpus), dtype=np.float32)
    stepper = make(network, backend, settings)
    return lambda batches: list(stepper.run(corpus, labels, weights, batches))


def _quickest(runners: dict[str, Runner], batches: list[np.ndarray], device: torch.device) -> str:
    """Name the runner that is quickest here. On a CPU, a hopeless one gets no second try."""
    times: dict[str, float] = {}
    for name, run in runners.items():
        trial = partial(seconds, partial(run, batches), device)
        first = trial()
        best_so_far = min(times.values(), default=first)
        if device.type == "cpu" and first > 2 * best_so_far:
            times[name] = first
        else:
            times[name] = min(trial(), trial())
    return min(times, key=lambda name: times[name])
