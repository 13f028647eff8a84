"""docstrata suggest: the unlabelled rows that are most worth labelling next."""

import logging
from collections.abc import Iterator
from typing import Annotated

from typer import Option

from docstrata.cli import options
from docstrata.system.console import progress
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)


def suggest(
    folder: options.ModelFolder,
    file: options.FileOrText,
    limit: Annotated[int, Option("--limit", metavar="N", min=1, help="How many rows to choose.")] = 50,
    out: options.OutTable = None,
    text: options.Text = None,
    label: options.Label = None,
    identifier: options.Id = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    lines: options.Lines = False,
    device: options.Device = None,
    force: options.Force = False,
) -> None:
    """Choose unlabelled rows of which the model is unsure, and which differ from each other."""
    import numpy as np
    import pyarrow as pa

    from docstrata.cli.inputs import open_model_and_file, true_labels
    from docstrata.corpus.screening import text_key
    from docstrata.corpus.tables import TableOptions
    from docstrata.corpus.tables.writing import open_writer
    from docstrata.system.outputs import guarded_output
    from docstrata.system.storage import count_rows, read_selected, read_shards, scratch_folder, table_writer

    table = TableOptions(tuple(text or ()), id=identifier, sheet=sheet, encoding=encoding, lines=lines)
    with (
        guarded_output(out, "suggest", file, force),
        open_model_and_file(folder, device, file, table.with_labels(label), "optional") as (
            model,
            source,
        ),
        open_writer(out) as writer,
        scratch_folder(None) as scratch,
    ):
        # On disk, since a pool may be too large for memory, and a pipe cannot be read again.
        target, labelled = model.model.target, set[bytes]()

        def is_labelled(cell: str | None) -> bool:
            """A column that was only guessed may hold something else."""
            names = set(target.names([cell])) if cell else None
            return names is not None and (bool(label) or not names or not names.isdisjoint(target.labels))

        with table_writer(pool := scratch / "pool.parquet", source.schema) as write:
            for batch in source.batches():
                has_label = np.array(list(map(is_labelled, true_labels(batch, model, source))), bool)
                labelled.update(map(text_key, batch["text"].filter(has_label).to_pylist()))
                write(batch.filter(~has_label))
        if labelled:
            log.info("texts left out for having a label: %s", f"{len(labelled):,}")

        def texts() -> Iterator[str]:
            with progress("documents", None) as advance:
                for shard in read_shards(pool, ["text"]):
                    yield from (
                        "" if text_key(each) in labelled else each for each in shard["text"].to_pylist()
                    )
                    advance(len(shard))

        if not len(chosen := model.suggest(texts(), limit)):
            raise UserError(f"no row of {source.name} has words and lacks a label; add some unlabelled rows")
        places = chosen["index"].to_numpy()
        wanted = np.isin(np.arange(count_rows(pool)), places)
        rows = pa.concat_tables(read_selected(pool, wanted)).take(places.argsort().argsort())
        confidence = (
            target.certainty(chosen) if target.has_probabilities else pa.nulls(len(rows), pa.float64())
        )
        columns = {
            "row": rows["row"],
            "label": chosen.column(1),
            "confidence": confidence,
            "text": rows["text"],
        }
        names = {"file" if file.is_dir() else "id": rows["id"]} if identifier or file.is_dir() else {}
        writer.write(pa.table(columns | names))
    log.info(
        "Rows chosen: %s. Their `label` is the model's guess, so correct it before you train on them.",
        len(rows),
    )
