"""docstrata compare: the paired test between two runs on the same documents."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from docstrata.cli import options
from docstrata.system.errors import UserError

if TYPE_CHECKING:
    from docstrata.evaluation.significance import Correctness

_KINDS = "a predictions.parquet, a project's folder, or a folder from `docstrata repeat`"


def compare(
    first: Annotated[Path, Argument(metavar="A", help=f"A run: {_KINDS}.", show_default=False)],
    second: Annotated[
        Path, Argument(metavar="B", help="Another, on the same documents.", show_default=False)
    ],
    as_json: options.Json = False,
) -> None:
    """Test whether two runs differ in accuracy on the same documents."""
    from dataclasses import asdict

    from docstrata.evaluation.significance import paired_test
    from docstrata.evaluation.summary import format_table

    a, b = _read(first), _read(second)
    result = paired_test(a, b)
    if as_json:
        scores = {"documents": a.documents, "first_accuracy": a.accuracy, "second_accuracy": b.accuracy}
        print(json.dumps(scores | asdict(result), indent=2))
        return
    rows = [
        [name, f"{run.accuracy:.1%}", "{:.1%} to {:.1%}".format(*run.interval()), f"{better:,}"]
        for name, run, better in (
            (f"A: {first}", a, result.first_better),
            (f"B: {second}", b, result.second_better),
        )
    ]
    print(format_table([f"{a.documents:,} documents", "accuracy", "95% interval", "better on"], rows))
    print(f"\nA less B, in points: {result} ({result.test} test)")


def _read(run: Path) -> "Correctness":
    import pyarrow as pa
    import pyarrow.parquet as pq

    from docstrata.evaluation.significance import Correctness

    places = (run, run / "predictions.parquet", run / "data" / "predictions.parquet")
    if (file := next(filter(Path.is_file, places), None)) is None:
        raise UserError(f"there are no test predictions at {run}; give {_KINDS}")
    try:
        with pq.ParquetFile(file) as source:
            table = source.read(["id", "true_label", "label", "seed"])
        if len(table) and {"id", "true_label", "label"} <= set(table.column_names):
            return Correctness.of(table)
    except pa.ArrowException:
        pass
    raise UserError(f"{file} is not a Parquet table of id, true_label and label; give {_KINDS}")
