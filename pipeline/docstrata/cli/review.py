"""docstrata review: the rows whose label is probably wrong."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from docstrata.cli import options

ON_A_PAGE = 50

log = logging.getLogger(__name__)


def review(
    file: options.File,
    out: Annotated[
        Path | None,
        Option("--out", metavar="F", help="A table, or a .html page. By default, CSV on standard output."),
    ] = None,
    limit: Annotated[
        int | None, Option("--limit", metavar="N", min=1, help=f"At most N rows; {ON_A_PAGE} on a page.")
    ] = None,
    assignments: options.Assignments = None,
    text: options.Text = None,
    label: options.Label = None,
    identifier: options.Id = None,
    group: options.Group = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    language: options.Language = None,
    target: options.Target = None,
    time: options.Time = None,
) -> None:
    """Rank the rows whose label is probably wrong. The file is never changed."""
    options.protect_input(file, out)
    chosen = options.chosen_settings(assignments, language=language, time=time, target=target)

    import pyarrow as pa

    from docstrata.api.reviewing import OutOfFold
    from docstrata.corpus.tables import TableOptions, open_documents
    from docstrata.corpus.tables.writing import open_writer
    from docstrata.stack.explain.pages import review_page
    from docstrata.system.storage import replacing

    table = TableOptions(
        tuple(text or ()), id=identifier, group=group, sheet=sheet, encoding=encoding
    ).with_labels(label)
    page = out if out and out.suffix.lower() in (".html", ".htm") else None
    # The output is opened first, so that a bad path is refused before the training.
    with (
        replacing(page) if page else nullcontext() as scratch,
        nullcontext() if page else open_writer(out) as writer,
        open_documents(file, table, "required") as source,
    ):
        names: dict[int, str] = {}

        def numbered(batch: pa.Table) -> pa.Table:
            names.update(zip(batch["row"].to_pylist(), batch["id"].to_pylist(), strict=True))
            return batch.drop_columns("id").append_column("id", batch["row"])

        held_out = OutOfFold.of(map(numbered, source.batches()), chosen, source=source)
        doubted = held_out.doubted()
        shown = doubted[: limit or (ON_A_PAGE if page else None)]
        rows = shown.rename_columns({"index": "row"})
        if identifier or file.is_dir():
            rows = rows.append_column(
                "id" if identifier else "file",
                pa.array([names[row] for row in rows["row"].to_pylist()], pa.string()),
            )
        if writer:
            writer.write(rows)
        elif scratch:
            content = review_page(
                rows.to_pylist(), held_out.explanations(shown), len(doubted), len(held_out.documents)
            )
            scratch.write_text(content, encoding="utf-8", newline="\n")
    expected = (
        "" if held_out.model.target.has_probabilities else " By chance, a fifth lie outside its intervals."
    )
    log.info(
        "The model disagrees with %s of %s labels.%s",
        f"{len(doubted):,}",
        f"{len(held_out.documents):,}",
        expected,
    )
    log.info(
        "Changing or deleting these rows flatters later scores and promises of precision, so check those "
        "with `evaluate --precision` on rows that you did not review."
    )
