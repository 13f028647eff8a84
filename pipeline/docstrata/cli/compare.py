"""`docstrata compare` says which of two models or runs is better on the same documents."""

import json
import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from docstrata.cli import options

if TYPE_CHECKING:
    from docstrata.targets.evaluation.bootstrap import Estimate
    from docstrata.targets.evaluation.metrics import Metric
    from docstrata.targets.evaluation.significance import Comparison

WORSE = 3  # the exit status of the gate, since 2 is that of a user's mistake and 1 that of a crash
MOST_CLASSES_SHOWN = 30

log = logging.getLogger(__name__)


def compare(
    first: Annotated[
        Path,
        Argument(
            metavar="A",
            help="A model folder, a file from `predict`, a folder from `repeat`, a project, "
            "or the name of an experiment in this one.",
        ),
    ],
    second: Annotated[Path, Argument(metavar="B", help="Another, on the same documents: the newer one.")],
    as_json: options.Json = False,
    file: Annotated[
        Path | None, Argument(help="The labelled documents, for model folders and files from `predict`.")
    ] = None,
    metric_name: Annotated[
        str | None,
        Option(
            "--metric",
            metavar="NAME",
            help="accuracy, balanced_accuracy, macro_f1, micro_f1, precision, recall, f1, "
            "average_precision, mae, rmse or pearson. By default macro_f1 if a class is rare.",
        ),
    ] = None,
    class_name: Annotated[
        str | None, Option("--class", metavar="NAME", help="Compare on this class alone, by default by F1.")
    ] = None,
    fail_if_worse: Annotated[
        bool, Option("--fail-if-worse", help=f"Exit with status {WORSE} if B is clearly worse than A.")
    ] = False,
    changed: Annotated[
        Path | None, Option("--changed", metavar="F", help="Write a table of the rows whose answer differs.")
    ] = None,
    text: options.Text = None,
    label: options.Label = None,
    split: options.TestSplit = None,
    group: options.Group = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
    force: options.Force = False,
) -> None:
    """Say which of two models or runs is better on the same documents, if they can tell."""
    from docstrata.cli.answers import located, read_pair
    from docstrata.cli.changed import changed_rows, opened_list
    from docstrata.corpus.tables import TableOptions
    from docstrata.targets.evaluation.verdict import OF_ONE_CLASS, verdict

    table = TableOptions(tuple(text or ()), split=split, group=group, sheet=sheet, encoding=encoding)
    table = table.with_labels(label)
    with (
        located([first, second], wants_models=file is not None) as runs,
        opened_list(changed, file, runs, force) as writer,
    ):
        pair, left_out = read_pair(runs, file, table, device, with_texts=writer is not None)
        metric = pair.choose_metric(metric_name, class_name)
        first_score, second_score, result = pair.test(metric, class_name)
        if writer is not None:
            rows = changed_rows(pair)
            writer.write(rows)
            log.info("Rows whose answer differs: %s. They are in %s.", f"{len(rows):,}", changed)
    if class_name is not None:
        metric = metric._replace(title=f"{metric.title} of {class_name!r}")
    elif metric in OF_ONE_CLASS:
        metric = metric._replace(title=f"mean {metric.title}")
    outcome = verdict(pair, result, metric, guards_classes=metric_name is None and class_name is None)
    classes = pair.class_changes()
    usual = pair.correctness

    if as_json:
        fields = {
            "documents": usual[0].documents,
            "left_out": left_out,
            "metric": metric.key,
            f"first_{usual[0].metric.key}": usual[0].score,
            f"second_{usual[1].metric.key}": usual[1].score,
            f"first_{metric.key}": first_score.score,
            f"second_{metric.key}": second_score.score,
            **asdict(result),
            "better": outcome.better,
            "second_is_worse": outcome.is_second_worse,
            "verdict": outcome.sentence,
            "classes": classes,
        }
        print(json.dumps(fields, indent=2))
    else:
        sides = {f"A: {first}": first_score, f"B: {second}": second_score}
        paragraphs = [_format_sides(sides, metric, result, usual)]
        if classes:
            paragraphs.append(_format_classes(classes))
        if left_out:
            paragraphs.append(f"Rows left out, since A or B learned from them: {left_out:,}.")
        paragraphs.append(_format_change(result, metric))
        print("\n\n".join([*paragraphs, outcome.sentence]), flush=True)
    if fail_if_worse and outcome.is_second_worse:
        log.warning("B is worse than A, so the exit status is %d.", WORSE)
        raise Exit(WORSE)


def _format_sides(
    sides: dict[str, "Estimate"], metric: "Metric", result: "Comparison", usual: list[Any]
) -> str:
    from docstrata.targets.evaluation.summary import format_table

    header = [f"{usual[0].documents:,} documents", metric.title, "95% interval"]
    rows = [
        [name, metric.show(score), metric.show_range(low, high)] for name, (score, low, high) in sides.items()
    ]
    for row, run, wins in zip(rows, usual, (result.first_better, result.second_better), strict=True):
        if run.metric != metric:
            row.append(run.metric.show(run.score))
        row.append(f"{wins:,}")
    if usual[0].metric != metric:
        header.append(usual[0].metric.title)
    return format_table([*header, "better on"], rows)


def _format_change(result: "Comparison", metric: "Metric") -> str:
    """The change is from A to B, as each class's is."""
    # Negating a tie would print it as -0.0.
    change = replace(
        result, difference=0 - result.difference, ci_low=0 - result.ci_high, ci_high=0 - result.ci_low
    )
    unit = ", in points" if metric.is_share else ""
    return f"From A to B{unit}: {change.describe(metric)} ({result.test} test)"


def _format_classes(classes: dict[str, dict[str, Any]]) -> str:
    from docstrata.targets.evaluation.summary import format_table

    shown = sorted(classes, key=lambda name: -abs(classes[name]["f1_change"]))[:MOST_CLASSES_SHOWN]
    rows = []
    for name, row in classes.items():
        if name in shown:
            found = [f"{row[f'{side}_found']:,.0f}" for side in ("first", "second")]
            f1 = [f"{row[f'{side}_f1']:.1%}" for side in ("first", "second")]
            rows.append([name, f"{row['documents']:,}", *found, *f1, f"{100 * row['f1_change']:+z.1f}"])
    table = format_table(["class", "documents", "A finds", "B finds", "A's F1", "B's F1", "A to B"], rows)
    if len(classes) > len(shown):
        table += f"\nThese changed most, of {len(classes):,} classes. --json gives them all."
    return table
