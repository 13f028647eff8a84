"""docstrata predict: one row out for each row in, streamed."""

import logging
from collections import Counter
from itertools import chain
from typing import Annotated

from typer import Option

from docstrata.cli import options
from docstrata.system.console import progress

FAR_MORE = 3  # times the usual share of unfamiliar rows

log = logging.getLogger(__name__)


def predict(
    folder: options.ModelFolder,
    file: options.FileOrText,
    out: options.OutTable = None,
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
    precision: options.Precision = None,
    no_cascade: options.NoCascade = False,
    force: options.Force = False,
) -> None:
    """Predict each document's label or labels with their probabilities, or its number with an interval."""
    from docstrata.api.bulk import predict_stream
    from docstrata.cli.inputs import open_model_and_file
    from docstrata.corpus.tables import TableOptions
    from docstrata.corpus.tables.writing import open_writer
    from docstrata.system.outputs import guarded_output

    labels = [label] if isinstance(label, str) else label or []
    copied = tuple(dict.fromkeys([*filter(None, [identifier]), *(keep or ()), *labels]))
    table = TableOptions(
        text=tuple(text or ()), sheet=sheet, encoding=encoding, lines=lines, keep=copied
    ).with_labels(label)
    notes, accepted = Counter[str](), 0
    with (
        guarded_output(out, "predict", file, force),
        open_model_and_file(folder, device, file, table, "ignored", cascade=not no_cascade) as (
            model,
            source,
        ),
        open_writer(out) as writer,
        progress("documents", None) as advance,
    ):
        # The empty table at the end gives a file with no rows its header.
        batches = chain(source.batches(), [source.schema.empty_table()])
        for batch, predictions in predict_stream(model, batches, precision):
            result = predictions.add_column(0, "row", batch["row"])
            if file.is_dir():
                result = result.append_column("file", batch["id"])
            for name, column in zip(copied, batch["kept"].flatten() if copied else (), strict=True):
                while name in result.column_names:
                    name = f"input_{name}"
                result = result.append_column(name, column)
            writer.write(result)
            notes.update(result["note"].to_pylist())
            accepted += 0 if precision is None else sum(result["accepted"].to_pylist())
            advance(len(batch))
    _report_notes(notes)
    if precision is not None:
        log.info(
            "accepted at a precision of %g: %s of %s rows", precision, f"{accepted:,}", f"{notes.total():,}"
        )


def _report_notes(notes: Counter[str]) -> None:
    from docstrata.stack.familiarity import FLAGGED_SHARE
    from docstrata.stack.stack import UNFAMILIAR
    from docstrata.targets.evaluation.scores import wilson_interval

    for note, count in notes.items():
        if note not in ("", UNFAMILIAR):
            log.warning("rows marked %r in the note column, whose predictions mean little: %d", note, count)
    flagged, rows = notes[UNFAMILIAR], notes.total() - notes["empty"]
    if flagged > 1 and wilson_interval(flagged, rows)[0] > FAR_MORE * FLAGGED_SHARE:
        log.warning(
            "%.0f%% of the rows are unlike the training documents, against %.0f%% in validation, so "
            "scores and "
            "promises may not hold for this file; label some of its rows, and evaluate on them",
            *(100 * flagged / rows, 100 * FLAGGED_SHARE),
        )
    elif flagged:
        log.info(
            "rows marked %r in the note column, for being unlike the training documents: %d",
            UNFAMILIAR,
            flagged,
        )
