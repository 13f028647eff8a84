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
    Runner,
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

PREDICTIONS = "predictions.parquet"
SUMMARY = "summary.json"
_FORMAT_KEY = "docstrata_repeat"
# The figures of metrics/test.json whose names start so are averaged over the runs. The main metric is
# pooled over documents instead.
_AVERAGED = (
    "macro_f1",
    "mean_absolute_error",
    "quadratic_kappa",
    "exact_match",
    "rmse",
    "pearson",
    "coverage",
    "interval_width",
    "held_out_",
    "validation_",
    "network_",
    "encoder_",
    "student_",
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Result:
    """One fold and seed gave this. A run that was scored on validation alone has no predictions."""

    settings: Settings
    target: str
    figures: dict[str, float]
    predictions: pa.Table | None
    records: dict[str, Record]


def default_cache() -> Path:
    """Return the project's step cache, or else a private folder within DOCSTRATA_CACHE if that is set."""
    shared = os.environ.get("DOCSTRATA_CACHE")
    if shared:
        return Path(shared) / "steps"
    return project_root() / PROJECT_CACHE


def plan_runs(chosen: Mapping[str, Any], folds: int | None = None, seeds: int = 1) -> list[Settings]:
    """Return the settings of each seed and fold.

    Without `folds`, a data set that comes in folds is tested on all of them, and another on its split.
    """
    has_one_fold = chosen.get("split.fold") is not None
    if folds is not None:
        if has_one_fold or chosen.get("split.folds") not in (None, folds):
            raise UserError("--folds sets split.fold and split.folds, which -S sets too; give one")
        chosen = {**chosen, "split.folds": folds, "split.fold": 0}
    base = resolve(chosen)
    tested = [base.split.fold]
    if base.split.fold is not None and not has_one_fold:
        tested = list(range(base.split.folds))
    # With the network decided, its notice is not given again for each run.
    named = {**chosen, "model.name": base.model.name, "model.network": base.model.network}
    return [
        resolve(named | {"split.fold": fold, "train.seed": base.train.seed + offset})
        for offset in range(seeds)
        for fold in tested
    ]


def repeat(runs: list[Settings], out: Path, cache: Path, validation: bool = False) -> dict[str, Any]:
    """Do the runs, write their summary to `out` and return it. `validation` scores no test document."""
    choose_device()  # a wrong one is refused before any work
    if reads_a_stream(runs[0]):
        raise UserError("a pipe can be read only once, and each run needs the documents; save them to a file")
    require_writable(out, runs[0])
    require_outside_documents(cache, runs[0])

    step_cache = StepCache(cache)
    score = _score_validation if validation else _score_test
    results = []
    for number, settings in enumerate(runs, start=1):
        fold = "" if settings.split.fold is None else f"fold {settings.split.fold}, "
        log.info("run %d of %d: %sseed %d", number, len(runs), fold, settings.train.seed)
        with open_runner(settings, step_cache) as runner:
            results.append(score(runner, settings))

    pooled = None
    if not validation:
        pooled = pa.concat_tables(result.predictions for result in results)
    summary = _summarise(results, pooled)
    # In this order, a stop at any point leaves no predictions beside another run's summary.
    (out / PREDICTIONS).unlink(missing_ok=True)
    write_json(out / SUMMARY, summary)
    if pooled is not None:
        write_table(out / PREDICTIONS, pooled.cast(marked(pooled.schema, results[0].target)))
    return summary


def total_seconds(records: Iterable[Record]) -> float:
    """Add up what the steps took when they ran. One that several runs share counts once."""
    seconds_by_key = {record.key: record.seconds for record in records}
    return round(sum(seconds_by_key.values()), 1)


def _split(runner: Runner) -> Parts:
    runner.run("split")
    parts = Parts(runner.work)
    if not parts.is_judged:
        raise UserError("the labels are too few to hold any out, so runs cannot be compared; label more rows")
    return parts


def _score_validation(runner: Runner, settings: Settings) -> _Result:
    _split(runner)
    runner.run("train")
    history = read_json(runner.work.data / "history.json")
    if "validation" not in history:
        raise UserError(
            "the labels miss common categories, so none was held out; label rows chosen at random"
        )
    figures = {name: value for name, value in history["validation"].items() if value is not None}
    for name, value in history["held_out"].items():
        figures[f"held_out_{name}"] = value
    return _Result(settings, Parts(runner.work).target, figures, None, runner.records)


def _score_test(runner: Runner, settings: Settings) -> _Result:
    if not _split(runner).rows(TEST).any():
        raise UserError(
            "there are no test documents; give --folds or --validation, or set split.test above 0"
        )
    runner.run("evaluate", report=False)
    work = runner.work

    table = read_table(work.table("predictions"), columns=["id", "true_label", "label", "confidence"])
    baselines = read_table(work.table("baselines"))
    for name in ("nbsvm", "majority", "linear"):
        table = table.append_column(name, baselines[name])
    for name, value in (("fold", settings.split.fold), ("seed", settings.train.seed)):
        table = table.append_column(name, pa.array([value] * len(table), pa.int32()))

    target = Parts(work).target
    wanted = (TARGETS[target].test_metric.key, *_AVERAGED)
    scores = read_json(work.metrics / "test.json")
    figures = {name: value for name, value in scores.items() if name.startswith(wanted)}
    return _Result(settings, target, figures, table, runner.records)


def _summarise(results: list[_Result], pooled: pa.Table | None) -> dict[str, Any]:
    """`pooled` holds every run's test predictions, or is None if only validation documents were scored."""
    first = results[0]
    if pooled is None:
        part = "validation"
        metric = TARGETS[first.target].metric
    else:
        part = "test"
        metric = TARGETS[first.target].test_metric
    summary: dict[str, Any] = {
        _FORMAT_KEY: 1,
        "model": first.settings.model.name,
        "target": first.target,
        "metric": metric.key,
        "part": part,
        "runs": len(results),
        "folds": len({result.settings.split.fold for result in results}),
        "seeds": len({result.settings.train.seed for result in results}),
    }
    for name in first.figures:
        if all(name in result.figures for result in results):
            summary[name] = fmean(result.figures[name] for result in results)
    if "documents" in summary:
        summary["documents"] = round(first.figures["documents"])
    if pooled is not None:
        summary.update(_pooled_scores(pooled, first.target))
    summary["seconds"] = total_seconds(record for result in results for record in result.records.values())
    summary["hardware"] = "; ".join(sorted({result.records["train"].hardware for result in results}))
    summary["each_run"] = [
        {"fold": result.settings.split.fold, "seed": result.settings.train.seed, **result.figures}
        for result in results
    ]
    return summary


def _pooled_scores(predictions: pa.Table, target_name: str) -> dict[str, Any]:
    target = TARGETS[target_name]()
    model = Correctness.of(predictions, "label", target)
    baseline = Correctness.of(predictions, "linear", target)
    nbsvm = Correctness.of(predictions, "nbsvm", target)
    majority = Correctness.of(predictions, "majority", target)
    low, high = model.interval()
    metric = model.metric.key
    by_seed = "seed_accuracies" if metric == "accuracy" else "seed_scores"
    return {
        metric: model.score,
        "ci_low": low,
        "ci_high": high,
        "documents": model.documents,
        by_seed: model.values.mean(1).tolist(),
        f"baseline_{metric}": baseline.score,
        f"nbsvm_{metric}": nbsvm.score,
        f"majority_{metric}": majority.score,
        "against_baseline": asdict(paired_test(model, baseline)),
        "against_nbsvm": asdict(paired_test(model, nbsvm)),
    }
