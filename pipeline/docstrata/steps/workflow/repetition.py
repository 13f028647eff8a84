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
from docstrata.corpus.parts import Parts, marked
from docstrata.steps.workflow.cache import PROJECT_CACHE, Record, StepCache
from docstrata.steps.workflow.runner import (
    open_runner,
    reads_a_stream,
    require_outside_documents,
    require_writable,
)
from docstrata.system.errors import UserError
from docstrata.system.runtime import choose_device, project_root
from docstrata.system.schemas import TEST
from docstrata.system.storage import read_json, read_table, write_json, write_table
from docstrata.targets import TARGETS
from docstrata.targets.evaluation.significance import Correctness, paired_test

PREDICTIONS, SUMMARY = "predictions.parquet", "summary.json"
_FORMAT_KEY = "docstrata_repeat"
# Of metrics/test.json. The main metric is pooled over documents instead.
_AVERAGED = (
    *("macro_f1", "mean_absolute_error", "quadratic_kappa", "exact_match"),
    *("rmse", "pearson", "coverage", "interval_width", "validation_", "held_out_", "network_", "encoder_"),
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Run:
    figures: dict[str, float]
    predictions: pa.Table | None
    records: dict[str, Record]
    target: str


def default_cache() -> Path:
    """Return the project's step cache, or else a private folder within DOCSTRATA_CACHE if that is set."""
    shared = os.environ.get("DOCSTRATA_CACHE")
    if shared:
        return Path(shared) / "steps"
    return project_root() / PROJECT_CACHE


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
    require_writable(out, runs[0])
    require_outside_documents(cache, runs[0])
    store, done = StepCache(cache), []
    for number, settings in enumerate(runs, start=1):
        fold = "" if settings.split.fold is None else f"fold {settings.split.fold}, "
        log.info("run %d of %d: %sseed %d", number, len(runs), fold, settings.train.seed)
        done.append(_run(settings, store, validation))

    target = TARGETS[done[0].target]
    summary = {
        _FORMAT_KEY: 1,
        "model": runs[0].model.name,
        "target": done[0].target,
        "metric": (target.metric if validation else target.test_metric).key,
        "part": "validation" if validation else "test",
        "runs": len(runs),
        "folds": len({settings.split.fold for settings in runs}),
        "seeds": len({settings.train.seed for settings in runs}),
    }
    shared = [name for name in done[0].figures if all(name in run.figures for run in done)]
    summary |= {name: fmean(run.figures[name] for run in done) for name in shared}
    pooled = None if validation else pa.concat_tables(run.predictions for run in done)
    summary |= {"documents": round(done[0].figures["documents"])} if "documents" in shared else {}
    summary |= {} if pooled is None else _pooled_scores(pooled, done[0].target)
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
        write_table(out / PREDICTIONS, pooled.cast(marked(pooled.schema, done[0].target)))
    return summary


def total_seconds(records: Iterable[Record]) -> float:
    """What the steps took when they ran. One that several runs share counts once."""
    return round(sum({record.key: record.seconds for record in records}.values()), 1)


def _run(settings: Settings, cache: StepCache, validation: bool) -> _Run:
    with open_runner(settings, cache) as runner:
        if validation:
            runner.run("train")
            work = runner.work
            history = read_json(work.data / "history.json")
            figures = history.get("validation") or {
                name: history["best"][f"validation_{name}"] for name in ("accuracy", "loss")
            }
            known = {name: value for name, value in figures.items() if value is not None}
            known |= {f"held_out_{name}": value for name, value in history.get("held_out", {}).items()}
            return _Run(known, None, runner.records, Parts(work).target)
        runner.run("split")
        if not Parts(runner.work).rows(TEST).any():
            raise UserError(
                "there are no test documents; give --folds or --validation, or set split.test above 0"
            )
        runner.run("evaluate", report=False)
        work = runner.work
        scores = read_json(work.metrics / "test.json")
        table = read_table(work.table("predictions"), columns=["id", "true_label", "label", "confidence"])
        baselines, target = read_table(work.table("baselines")), Parts(work).target
    for name in ("nbsvm", "majority", "linear"):
        table = table.append_column(name, baselines[name])
    for name, value in (("fold", settings.split.fold), ("seed", settings.train.seed)):
        table = table.append_column(name, pa.array([value] * len(table), pa.int32()))
    wanted = (TARGETS[target].test_metric.key, *_AVERAGED)
    figures = {name: value for name, value in scores.items() if name.startswith(wanted)}
    return _Run(figures, table, runner.records, target)


def _pooled_scores(predictions: pa.Table, target: str) -> dict[str, Any]:
    columns = ("label", "linear", "nbsvm", "majority")
    own, baseline, nbsvm, majority = (
        Correctness.of(predictions, name, TARGETS[target]()) for name in columns
    )
    (low, high), key = own.interval(), own.metric.key
    return {
        key: own.accuracy,
        "ci_low": low,
        "ci_high": high,
        "documents": own.documents,
        "seed_accuracies" if key == "accuracy" else "seed_scores": own.values.mean(1).tolist(),
        f"baseline_{key}": baseline.accuracy,
        f"nbsvm_{key}": nbsvm.accuracy,
        f"majority_{key}": majority.accuracy,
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
