"""docstrata repeat: cross-validation and repeated seeds."""

import json
import logging
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from docstrata.cli import options
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)


def repeat(
    out: Annotated[Path, Option("--out", metavar="DIR", help="For the predictions and the summary.")],
    file: Annotated[
        Path | None,
        Argument(help="A table, or a folder with a subfolder per label. Or give -S data.name=NAME."),
    ] = None,
    model: options.Model = None,
    folds: Annotated[
        int | None,
        Option("--folds", metavar="K", min=2, help="By default, the data set's own folds, or one split."),
    ] = None,
    seeds: Annotated[int, Option("--seeds", metavar="N", min=1, help="Train each fold N times.")] = 1,
    validation: Annotated[
        bool, Option("--validation", help="Score on validation documents only, to choose settings.")
    ] = False,
    assignments: options.Assignments = None,
    cache: Annotated[
        Path | None,
        Option("--cache", metavar="DIR", help="For finished steps: DOCSTRATA_CACHE, or .docstrata-cache."),
    ] = None,
    as_json: options.Json = False,
    text: options.Text = None,
    label: options.Label = None,
    identifier: options.Id = None,
    split: options.Split = None,
    group: options.Group = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    language: options.Language = None,
    device: options.Device = None,
    time: options.Time = None,
    target: options.Target = None,
    force: options.Force = False,
) -> None:
    """Cross-validate a model, or train it with several seeds. A stopped run goes on where it was."""
    chosen = options.chosen_settings(
        assignments,
        file,
        model,
        text,
        label,
        identifier,
        split,
        group,
        sheet,
        encoding,
        language,
        time,
        target,
    )
    if not chosen.get("data.name"):
        raise UserError("there are no documents to train on; give a FILE, or -S data.name=NAME")
    if device:
        os.environ["DOCSTRATA_DEVICE"] = device

    from docstrata.steps.workflow import repetition
    from docstrata.system.outputs import guarded_output

    cache = cache or repetition.default_cache()
    with (
        guarded_output(out / repetition.SUMMARY, "repeat", file, force),
        guarded_output(out / repetition.PREDICTIONS, "repeat", file, force),
    ):
        summary = repetition.repeat(repetition.plan_runs(chosen, folds, seeds), out, cache, validation)
    print(json.dumps(summary, indent=2) if as_json else _describe(summary))
    log.info("The results are in %s.", out)
    log.info("%s holds the documents and every trained model, for later runs. You can delete it.", cache)


def _describe(summary: dict[str, Any]) -> str:
    from docstrata.targets.evaluation.metrics import METRICS
    from docstrata.targets.evaluation.significance import Comparison
    from docstrata.targets.evaluation.summary import LINEAR, MAJORITY, NBSVM, format_table

    metric = METRICS[summary["metric"]]
    rows = [[summary["model"], metric.show(summary[metric.key])]]
    others = {"network": "network alone", "encoder": "encoder alone", "baseline": LINEAR, "nbsvm": NBSVM}
    for key, name in (others | {"majority": MAJORITY}).items():
        if f"{key}_{metric.key}" in summary:
            rows.append([name, metric.show(summary[f"{key}_{metric.key}"])])
    header = [f"folds: {summary['folds']}, seeds: {summary['seeds']}", f"{summary['part']} {metric.title}"]
    lines = [format_table(header, rows), ""]
    if summary["part"] == "validation":
        return "\n".join([*lines, f"Validation loss: {summary['loss']:.4f}"])
    interval, gap = (
        metric.show_range(summary["ci_low"], summary["ci_high"]),
        "Points" if metric.is_share else "Error",
    )
    lines += [
        f"95% interval over {summary['documents']:,} documents: {interval}",
        f"{gap} against the {LINEAR} model: {Comparison(**summary['against_baseline']).describe(metric)}",
        f"{gap} against {NBSVM}: {Comparison(**summary['against_nbsvm']).describe(metric)}",
    ]
    if "coverage" in summary:
        lines.append(
            f"Correlation: {summary['pearson']:.3f}. The 80% intervals hold {summary['coverage']:.1%}."
        )
    if summary["seeds"] > 1:
        by_seed = summary.get("seed_accuracies") or summary["seed_scores"]
        lines.append(f"By seed: {', '.join(map(metric.show, by_seed))}")
    return "\n".join(lines)
