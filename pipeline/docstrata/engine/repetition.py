"""Cross-validation and repeated seeds, through a step cache, pooled into one result."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa

from docstrata.config.resolve import resolve
from docstrata.config.sections import Settings
from docstrata.corpus.parts import Parts
from docstrata.engine.cache import Record, StepCache
from docstrata.engine.runner import open_runner, reads_a_stream, require_writable
from docstrata.evaluation.significance import Correctness, paired_test
from docstrata.system.errors import UserError
from docstrata.system.runtime import choose_device, project_root
from docstrata.system.schemas import TEST
from docstrata.system.storage import read_json, read_table, write_json, write_table

PREDICTIONS, SUMMARY = "predictions.parquet", "summary.json"
_FORMAT_KEY = "docstrata_repeat"
# Of metrics/test.json. Accuracy is pooled over documents instead.
_AVERAGED = (
    *("macro_f1", "validation_accuracy", "mean_absolute_error"),
    *("network_accuracy", "network_weight", "encoder_accuracy"),
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Run:
    figures: dict[str, float]
    predictions: pa.Table | None
    records: dict[str, Record]


def default_cache() -> Path:
    return Path(os.environ.get("DOCSTRATA_CACHE") or project_root() / ".docstrata-cache")


def plan_runs(chosen: Mapping[str, Any], folds: int | None = None, seeds: int = 1) -> list[Settings]:
    """Without `folds`, a data set that comes in folds is tested on all of them, and another on its split."""
    one_fold = chosen.get("split.fold") is not None
    if folds is not None:
        if one_fold or chosen.get("split.folds") not in (None, folds):
            raise UserError("--folds sets split.fold and split.folds, which -S sets too; give one")
        chosen = {**chosen, "split.folds": folds, "split.fold": 0}
    base = resolve(chosen)
    tested = [base.split.fold] if one_fold or base.split.fold is None else list(range(base.split.folds))
    named = {**chosen, "model.name": base.model.name}
    return [
        resolve(named | {"split.fold": fold, "train.seed": base.train.seed + offset})
        for offset in range(seeds)
        for fold in tested
    ]


def repeat(runs: list[Settings], out: Path, cache: Path, validation: bool = False) -> dict[str, Any]:
    """Write the summary to `out`, and return it. With `validation`, no test document is scored."""
    choose_device()
    if reads_a_stream(runs[0]):
        raise UserError("a pipe can be read only once, and each run needs the documents; save them to a file")
    _require_replaceable(out)
    for folder in (out, cache):
        require_writable(folder, runs[0])
    store, done = StepCache(cache), []
    for number, settings in enumerate(runs, start=1):
        fold = "" if settings.split.fold is None else f"fold {settings.split.fold}, "
        log.info("run %d of %d: %sseed %d", number, len(runs), fold, settings.train.seed)
        done.append(_run(settings, store, validation))

    summary = {
        _FORMAT_KEY: 1,
        "model": runs[0].model.name,
        "part": "validation" if validation else "test",
        "runs": len(runs),
        "folds": len({settings.split.fold for settings in runs}),
        "seeds": len({settings.train.seed for settings in runs}),
    }
    shared = [name for name in done[0].figures if all(name in run.figures for run in done)]
    summary |= {name: fmean(run.figures[name] for run in done) for name in shared}
    pooled = None if validation else pa.concat_tables(run.predictions for run in done)
    summary |= {"documents": round(done[0].figures["documents"])} if "documents" in shared else {}
    summary |= {} if pooled is None else _pooled_scores(pooled)
    summary["seconds"] = total_seconds(record for run in done for record in run.records.values())
    summary["hardware"] = "; ".join(sorted({run.records["train"].hardware for run in done}))
    summary["each_run"] = [
        {"fold": settings.split.fold, "seed": settings.train.seed, **run.figures}
        for settings, run in zip(runs, done, strict=True)
    ]
    # In this order, a stop at any point leaves no predictions beside another run's summary.
    (out / PREDICTIONS).unlink(missing_ok=True)
    write_json(out / SUMMARY, summary)
    if pooled is not None:
        write_table(out / PREDICTIONS, pooled)
    return summary


def total_seconds(records: Iterable[Record]) -> float:
    """What the steps took when they ran. One that several runs share counts once."""
    return round(sum({record.key: record.seconds for record in records}.values()), 1)


def _run(settings: Settings, cache: StepCache, validation: bool) -> _Run:
    with open_runner(settings, cache) as runner:
        work = runner.work
        if validation:
            runner.run("train")
            history = read_json(work.data / "history.json")
            best = {name: history["best"][f"validation_{name}"] for name in ("accuracy", "loss")}
            figures = history.get("validation") or best
            known = {name: value for name, value in figures.items() if value is not None}
            return _Run(known, None, runner.records)
        runner.run("split")
        if not Parts(work).rows(TEST).any():
            raise UserError(
                "there are no test documents; give --folds or --validation, or set split.test above 0"
            )
        runner.run("evaluate", report=False)
        scores = read_json(work.metrics / "test.json")
        table = read_table(work.table("predictions"), columns=["id", "true_label", "label", "confidence"])
        baselines = read_table(work.table("baselines"))
    for name in ("nbsvm", "majority", "linear"):
        table = table.append_column(name, baselines[name])
    for name, value in (("fold", settings.split.fold), ("seed", settings.train.seed)):
        table = table.append_column(name, pa.array([value] * len(table), pa.int32()))
    figures = {name: scores[name] for name in ("accuracy", *_AVERAGED) if scores.get(name) is not None}
    return _Run(figures, table, runner.records)


def _pooled_scores(predictions: pa.Table) -> dict[str, Any]:
    columns = ("label", "linear", "nbsvm", "majority")
    own, baseline, nbsvm, majority = (Correctness.of(predictions, name) for name in columns)
    low, high = own.interval()
    return {
        "accuracy": own.accuracy,
        "ci_low": low,
        "ci_high": high,
        "documents": own.documents,
        "seed_accuracies": own.right.mean(1).tolist(),
        "baseline_accuracy": baseline.accuracy,
        "nbsvm_accuracy": nbsvm.accuracy,
        "majority_accuracy": majority.accuracy,
        "against_baseline": asdict(paired_test(own, baseline)),
        "against_nbsvm": asdict(paired_test(own, nbsvm)),
    }


def _require_replaceable(out: Path) -> None:
    try:
        ours = _FORMAT_KEY in read_json(out / SUMMARY)
    except (OSError, ValueError, TypeError):
        ours = False
    for file in (out / SUMMARY, out / PREDICTIONS):
        if file.exists() and not ours:
            raise UserError(
                f"{file} is not from `docstrata repeat`, so it is left alone; choose another --out"
            )
