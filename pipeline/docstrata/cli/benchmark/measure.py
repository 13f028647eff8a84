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
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from docstrata.cli.benchmark.costs import Ledger, product_rates, seconds
from docstrata.cli.benchmark.padded import PaddedBackend
from docstrata.config.resolve import NETWORKS, resolve
from docstrata.config.sections import Settings
from docstrata.config.workspace import Workspace
from docstrata.members.inputs.encoding import EncodedDocuments, encode
from docstrata.members.network.layers.network import Network
from docstrata.members.network.scoring import predict_logits
from docstrata.members.network.training.cuda.graphs import make_stepper
from docstrata.members.network.training.step import Stepper
from docstrata.ragged.backends import choose_backend
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.errors import UserError
from docstrata.system.runtime import reuse_freed_memory
from docstrata.system.storage import read_selected, read_shards
from docstrata.text.vocabulary import Vocabulary

BATCH_SIZE, PASSES = 64, 5
DEFAULT_BATCHES = {"cpu": 3, "cuda": 20}
# The character CNN is plain PyTorch already, and the linear baselines have no layers.
MEASURABLE = [name for name in NETWORKS if resolve({"model.name": name}).model.units != "characters"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    """Times are medians over the passes, per batch."""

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
    for name in models:
        if name not in MEASURABLE:
            raise UserError(f"cannot benchmark the model {name!r}; choose among {', '.join(MEASURABLE)}")
    presets = [resolve({"model.name": name}) for name in models]
    n_documents = BATCH_SIZE * (n_batches or DEFAULT_BATCHES[device.type])
    reuse_freed_memory()
    results = []
    with tempfile.TemporaryDirectory() as folder:
        data = data or _prepare(Path(folder), n_documents)
        tokens, trees = _sample(data, n_documents)
        rates = product_rates(device)
        log.info(
            "%s, %d threads: matrix products reach %.0f GFLOP/s in training",
            *(device, torch.get_num_threads(), rates["train"] / 1e9),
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


def _prepare(folder: Path, n_documents: int) -> Path:
    """The default data's 25,000 reviews give the vocabulary; only those to be timed are parsed."""
    from docstrata.steps import download, parse, plan, tokenize  # only here are spaCy and polars needed

    work = Workspace(folder, folder)
    plan.run(work, resolve({"data.sample": n_documents, "data.unlabelled": True}))
    for step in (download, tokenize, parse):
        step.run(work)
    return work.data


def _sample(data: Path, n_documents: int) -> tuple[pa.Table, pa.Table]:
    files = data / "tokens.parquet", data / "trees.parquet"
    if not all(file.is_file() for file in files):
        raise UserError(
            f"{data} lacks tokens.parquet or trees.parquet; give the data folder of a finished run"
        )
    lengths = pc.list_value_length(pq.read_table(files[1], columns=["heads"])["heads"]).to_numpy()
    if len(parsed := np.flatnonzero(lengths)) < n_documents:
        raise UserError(
            f"{data} has {len(parsed)} parsed documents, not {n_documents}; lower --batches, or parse more"
        )
    drawn = np.random.default_rng(0).choice(parsed, n_documents, replace=False)
    chosen = np.isin(np.arange(len(lengths)), drawn)
    tokens, trees = (pa.concat_tables(read_selected(file, chosen)) for file in files)
    return tokens, trees


def _measure(
    network: Network, corpus: EncodedDocuments, settings: Settings, mode: str, flops_per_second: float
) -> Result:
    device = network.vectors.device
    batches = list(np.random.default_rng(0).permutation(len(corpus)).reshape(-1, BATCH_SIZE))
    labels, weights = np.arange(len(corpus)) % 2, np.ones(len(corpus), dtype=np.float32)

    def runner(
        backend: ReferenceBackend, stepper: Callable[..., Stepper] = Stepper
    ) -> Callable[[list[np.ndarray]], object]:
        own = copy.deepcopy(network).to(device)  # `to` packs cuDNN's weights again
        if mode == "predict":
            return lambda batches: [predict_logits(own, backend, corpus, documents) for documents in batches]
        steps = stepper(own, backend, settings.train)
        return lambda batches: list(steps.run(corpus, labels, weights, batches))

    # The baseline is whichever plain layout is quickest here. A hopeless one gets no second try.
    plain = {
        "padded by length": PaddedBackend(True),
        "packed": ReferenceBackend(),
        "padded": PaddedBackend(False),
    }
    runners, trials = {name: runner(backend) for name, backend in plain.items()}, dict[str, float]()
    for name, run in runners.items():
        trial = partial(seconds, partial(run, batches[:1]), device)
        first = trial()
        hopeless = device.type == "cpu" and first > 2 * min(trials.values(), default=first)
        trials[name] = first if hopeless else min(trial(), trial())
    best, backend = min(trials, key=trials.__getitem__), choose_backend(device)
    contenders = runner(backend, make_stepper), runners[best]
    passes = [[seconds(partial(run, batches), device) for run in contenders] for _ in range(1 + PASSES)]
    ours, theirs = map(statistics.median, zip(*passes[1:], strict=True))

    ledgers = Ledger(), Ledger()
    for ledger, run in zip(ledgers, (runner(backend), runners[best]), strict=True):
        run(batches[:1])  # the optimiser's state is no part of a step
        with ledger:
            run(batches)
    return Result(
        model=settings.model.name,
        mode=mode,
        device=str(device),
        tokens_per_s=len(corpus.words) / ours,
        baseline_tokens_per_s=len(corpus.words) / theirs,
        path=backend.name,
        baseline=best,
        ms=1000 * ours / len(batches),
        baseline_ms=1000 * theirs / len(batches),
        matmul_floor_ms=1000 * ledgers[0].flops / flops_per_second / len(batches),
        dependent_steps=statistics.mean(_dependent_steps(corpus, batch, settings) for batch in batches),
        peak_mb=ledgers[0].peak_bytes / 1e6,
        baseline_peak_mb=ledgers[1].peak_bytes / 1e6,
    )


def _dependent_steps(corpus: EncodedDocuments, documents: np.ndarray, settings: Settings) -> int:
    batch, model = corpus.batch(documents), settings.model
    walked = [batch.forest.depths + 1] if model.composer in ("tree", "tree-sequence", "guided") else []
    if model.composer in ("sequence", "gated", "tree-sequence", "guided"):
        walked.append(batch.documents.lengths)
    if model.cell != "none":
        walked.append((batch.sentences or batch.units).lengths)
    return sum(int(chain.max()) for chain in walked)
