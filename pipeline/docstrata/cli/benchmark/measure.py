"""Time the fastest backend and plain PyTorch on the same batches, turn about, in one process."""

import copy
import logging
import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from docstrata.cli.benchmark.costs import Ledger, product_rates, seconds
from docstrata.cli.benchmark.padded import PaddedBackend
from docstrata.cli.benchmark.sample import draw_sample, prepare_default_data
from docstrata.config.resolve import NETWORKS, resolve
from docstrata.config.sections import Settings
from docstrata.members.inputs.encoding import EncodedDocuments, encode
from docstrata.members.network.layers.network import Network
from docstrata.members.network.scoring import predict_logits
from docstrata.members.network.training.cuda.choosing import make_stepper
from docstrata.members.network.training.step import Stepper
from docstrata.ragged.backends import choose_backend
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.errors import UserError
from docstrata.system.runtime import reuse_freed_memory
from docstrata.system.storage import read_shards
from docstrata.text.vocabulary import Vocabulary

BATCH_SIZE = 64
PASSES = 5
DEFAULT_BATCHES = {"cpu": 3, "cuda": 20}
# The character CNN is plain PyTorch already, and the linear baselines have no layers.
MEASURABLE = [name for name in NETWORKS if resolve({"model.name": name}).model.units != "characters"]

Runner = Callable[[list[np.ndarray]], object]  # it takes each batch's documents

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    """A result compares the two sides on one model and mode. Times are medians, for one batch."""

    model: str
    mode: str
    device: str
    tokens_per_s: float
    baseline_tokens_per_s: float
    path: str  # the backend's name
    baseline: str
    ms: float
    baseline_ms: float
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
    results = []
    with tempfile.TemporaryDirectory() as folder:
        data = data or prepare_default_data(Path(folder), n_documents)
        tokens, trees = draw_sample(data, n_documents)
        rates = product_rates(device)
        log.info(
            "%s, %d threads: matrix products reach %.0f GFLOP/s in training",
            device,
            torch.get_num_threads(),
            rates["train"] / 1e9,
        )
        vocabularies = {
            rule: Vocabulary.build(read_shards(data / "tokens.parquet", ["words"]), rule)
            for rule in {settings.vocab for settings in presets}
        }
    for settings in presets:
        vocabulary = vocabularies[settings.vocab]
        corpus = encode(tokens, trees, vocabulary, settings.model)
        torch.manual_seed(0)
        vectors = 0.5 * torch.randn(len(vocabulary), settings.embed.width)
        network = Network(settings.model, vectors, 2).to(device)
        for mode, rate in rates.items():
            log.info("%s, %s", settings.model.name, mode)
            results.append(_measure(network, corpus, settings, mode, rate))
    return results


def _measure(
    network: Network, corpus: EncodedDocuments, settings: Settings, mode: str, flops_per_second: float
) -> Result:
    device = network.vectors.device
    batches = list(np.random.default_rng(0).permutation(len(corpus)).reshape(-1, BATCH_SIZE))
    make_runner = partial(_runner, network, corpus, settings, mode)

    plain = {
        "padded by length": make_runner(PaddedBackend(by_length=True)),
        "packed": make_runner(ReferenceBackend()),
        "padded": make_runner(PaddedBackend(by_length=False)),
    }
    baseline = _quickest(plain, batches[:1], device)
    backend = choose_backend(device)
    fastest = make_runner(backend, make_stepper)

    times = []
    baseline_times = []
    for _ in range(1 + PASSES):
        times.append(seconds(partial(fastest, batches), device))
        baseline_times.append(seconds(partial(plain[baseline], batches), device))
    # The first pass only warms up.
    median = statistics.median(times[1:])
    baseline_median = statistics.median(baseline_times[1:])

    # A replayed CUDA graph would hide its work from the ledger, so this runner has the plain stepper.
    ledger = _ledger(make_runner(backend), batches)
    baseline_ledger = _ledger(plain[baseline], batches)
    return Result(
        model=settings.model.name,
        mode=mode,
        device=str(device),
        tokens_per_s=len(corpus.words) / median,
        baseline_tokens_per_s=len(corpus.words) / baseline_median,
        path=backend.name,
        baseline=baseline,
        ms=1000 * median / len(batches),
        baseline_ms=1000 * baseline_median / len(batches),
        matmul_floor_ms=1000 * ledger.flops / flops_per_second / len(batches),
        dependent_steps=statistics.mean(_dependent_steps(corpus, batch, settings) for batch in batches),
        peak_mb=ledger.peak_bytes / 1e6,
        baseline_peak_mb=baseline_ledger.peak_bytes / 1e6,
    )


def _runner(
    network: Network,
    corpus: EncodedDocuments,
    settings: Settings,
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
    stepper = make(network, backend, settings.train)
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
