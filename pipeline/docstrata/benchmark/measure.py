"""Time presets on real documents, and set what a step must cost beside each time."""

import logging
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from docstrata.benchmark.costs import Ledger, product_rates
from docstrata.benchmark.sample import encoded_samples
from docstrata.benchmark.timing import (
    BASELINES,
    BATCH_SIZE,
    DEFAULT_BATCHES,
    Runner,
    Timing,
    make_runner,
    seeded_network,
    shuffled_batches,
    time_both,
)
from docstrata.config.resolve import NETWORKS, resolve
from docstrata.config.sections import Settings
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network
from docstrata.ragged.backends import choose_backend
from docstrata.system.errors import UserError
from docstrata.system.runtime import reuse_freed_memory

# The character CNN is plain PyTorch already, and the linear baselines have no layers.
MEASURABLE = [name for name in NETWORKS if resolve({"model.name": name}).model.units != "characters"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result(Timing):
    """A result is one preset's timing in one mode, with its floor and its memory."""

    model: str
    mode: str
    device: str
    matmul_floor_ms: float
    # The longest unit, plus the deepest tree and the longest document where they are walked.
    dependent_steps: float
    peak_mb: float
    baseline_peak_mb: float


def run_benchmark(
    models: Sequence[str], data: Path | None, n_batches: int | None, device: torch.device
) -> list[Result]:
    """Measure the training and the prediction of each preset, on `data` or else on the default data."""
    for name in models:
        if name not in MEASURABLE:
            raise UserError(f"cannot benchmark the model {name!r}; choose among {', '.join(MEASURABLE)}")
    presets = [resolve({"model.name": name}) for name in models]
    n_documents = BATCH_SIZE * (n_batches or DEFAULT_BATCHES[device.type])
    reuse_freed_memory()
    samples = encoded_samples(presets, data, n_documents)
    rates = product_rates(device)
    log.info(
        "%s, %d threads: matrix products reach %.0f GFLOP/s in training",
        device,
        torch.get_num_threads(),
        rates["train"] / 1e9,
    )
    results = []
    for settings, (corpus, n_words) in zip(presets, samples, strict=True):
        network = seeded_network(settings.model, n_words, settings.embed.width).to(device)
        for mode, rate in rates.items():
            log.info("%s, %s", settings.model.name, mode)
            results.append(_measure(network, corpus, settings, mode, rate))
    return results


def _measure(
    network: Network, corpus: EncodedDocuments, settings: Settings, mode: str, flops_per_second: float
) -> Result:
    device = network.vectors.device
    timing = time_both(network, corpus, settings.train, mode)
    batches = shuffled_batches(corpus)
    # A replayed CUDA graph would hide its work from the ledger, so these runners have the plain stepper.
    runner = partial(make_runner, network, corpus, settings.train, mode)
    ledger = _ledger(runner(choose_backend(device)), batches)
    baseline_ledger = _ledger(runner(BASELINES[timing.baseline]), batches)
    return Result(
        **asdict(timing),
        model=settings.model.name,
        mode=mode,
        device=str(device),
        matmul_floor_ms=1000 * ledger.flops / flops_per_second / len(batches),
        dependent_steps=statistics.mean(_dependent_steps(corpus, batch, settings) for batch in batches),
        peak_mb=ledger.peak_bytes / 1e6,
        baseline_peak_mb=baseline_ledger.peak_bytes / 1e6,
    )


def _ledger(run: Runner, batches: list[np.ndarray]) -> Ledger:
    run(batches[:1])  # this allocates the optimiser's state, which is no part of a step
    with Ledger() as ledger:
        run(batches)
    return ledger


def _dependent_steps(corpus: EncodedDocuments, documents: np.ndarray, settings: Settings) -> int:
    batch = corpus.batch(documents)
    model = settings.model
    walked = []
    if model.composer in ("tree", "tree-sequence", "guided"):
        walked.append(batch.forest.depths + 1)
    if model.composer in ("sequence", "gated", "tree-sequence", "guided"):
        walked.append(batch.documents.lengths)
    if model.cell != "none":
        walked.append((batch.sentences or batch.units).lengths)
    return sum(int(chain.max()) for chain in walked)
