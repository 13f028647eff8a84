"""`docstrata compare` runs the paired test between two models or runs on the same documents."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from docstrata.cli import options


def compare(
    first: Annotated[
        Path,
        Argument(
            metavar="A", help="A model folder, a file from `predict`, a project, or a folder from `repeat`."
        ),
    ],
    second: Annotated[Path, Argument(metavar="B", help="Another, on the same documents.")],
    as_json: options.Json = False,
    file: Annotated[
        Path | None, Argument(help="The labelled documents, for model folders and files from `predict`.")
    ] = None,
    text: options.Text = None,
    label: options.Label = None,
    split: options.TestSplit = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
) -> None:
    """Test whether two models or runs differ in their score on the same documents."""
    from docstrata.cli.answers import read_scores
    from docstrata.corpus.tables import TableOptions
    from docstrata.targets.evaluation.significance import paired_test
    from docstrata.targets.evaluation.summary import format_table

    table = TableOptions(text=tuple(text or ()), split=split, sheet=sheet, encoding=encoding)
    runs = [first.expanduser(), second.expanduser()]
    (first_scores, second_scores), left_out = read_scores(runs, file, table.with_labels(label), device)
    result = paired_test(first_scores, second_scores)
    metric = first_scores.metric
    documents = first_scores.documents
    if as_json:
        scores = {
            "documents": documents,
            "left_out": left_out,
            f"first_{metric.key}": first_scores.score,
            f"second_{metric.key}": second_scores.score,
        }
        print(json.dumps(scores | asdict(result), indent=2))
        return

    sides = [
        (f"A: {first}", first_scores, result.first_better),
        (f"B: {second}", second_scores, result.second_better),
    ]
    rows = []
    for name, run, better in sides:
        low, high = run.interval()
        rows.append([name, metric.show(run.score), metric.show_range(low, high), f"{better:,}"])
    print(format_table([f"{documents:,} documents", metric.title, "95% interval", "better on"], rows))
    if left_out:
        print(f"\nRows left out, since A or B learned from them: {left_out:,}.")
    unit = ", in points" if metric.is_share else ""
    print(f"\nA less B{unit}: {result.describe(metric)} ({result.test} test)")
