"""docstrata predict: one row out for each row in, streamed."""

import logging
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Option

from docstrata.cli import options
from docstrata.system.console import progress

log = logging.getLogger(__name__)


def predict(
    folder: options.ModelFolder,
    file: options.FileOrText,
    out: Annotated[
        Path | None,
        Option(
            "--out",
            metavar="F",
            help=".csv, .tsv, .jsonl, .parquet or .xlsx. By default, CSV on standard output.",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None, Option("--keep", metavar="COL", help="An input column to copy; repeat for several.")
    ] = None,
    text: options.Text = None,
    label: options.Label = None,
    identifier: options.Id = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    lines: options.Lines = False,
    device: options.Device = None,
) -> None:
    """Predict each document's label or labels with their probabilities, or its number with an interval."""
    from docstrata.api.bulk import predict_stream
    from docstrata.cli.inputs import open_model_and_file
    from docstrata.corpus.tables import TableOptions
    from docstrata.corpus.tables.writing import open_writer

    labels = [label] if isinstance(label, str) else label or []
    copied = tuple(dict.fromkeys([*filter(None, [identifier]), *(keep or ()), *labels]))
    table = TableOptions(
        text=tuple(text or ()), sheet=sheet, encoding=encoding, lines=lines, keep=copied
    ).with_labels(label)
    notes: Counter[str] = Counter()
    with (
        open_model_and_file(folder, device, file, table, "ignored", out) as (model, source),
        open_writer(out) as writer,
        progress("documents", None) as advance,
    ):
        # The empty table at the end gives a file with no rows its header.
        batches = chain(source.batches(), [source.schema.empty_table()])
        for batch, predictions in predict_stream(model, batches):
            result = predictions.add_column(0, "row", batch["row"])
            if file.is_dir():
                result = result.append_column("file", batch["id"])
            for name, column in zip(copied, batch["kept"].flatten() if copied else (), strict=True):
                while name in result.column_names:
                    name = f"input_{name}"
                result = result.append_column(name, column)
            writer.write(result)
            notes.update(filter(None, result["note"].to_pylist()))
            advance(len(batch))
    for note, count in notes.items():
        log.warning("rows marked %r in the note column, whose predictions mean little: %d", note, count)
