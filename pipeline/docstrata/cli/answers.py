"""One side of `compare`: each document's id, true label and predicted label."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from docstrata.cli.evaluate import scorable
from docstrata.corpus.labels import label_key
from docstrata.corpus.tables import TableOptions, open_documents
from docstrata.corpus.tables.formats import open_records
from docstrata.system.errors import UserError

_COLUMNS = ["id", "true_label", "label"]
_KINDS = "give a model folder, a file from `predict`, a project, or a folder from `repeat`"

Answers = Iterator[tuple[object, str, str]]  # a row's number, its true label and its predicted label


def read_answers(run: Path, file: Path | None, options: TableOptions, device: str | None) -> pa.Table:
    if file is None and options.split:
        raise UserError("--split names a column of the labelled file; give that too: compare A B FILE")
    if file is not None and not (file.is_file() or file.is_dir()):
        raise UserError(f"{file} is no file or folder; check the path, or save a pipe to a file")
    places = (run, run / "predictions.parquet", run / "data" / "predictions.parquet")
    if (run / "model.json").is_file():
        answers = _of_model(run, file, options, device)
    elif stored := next(filter(Path.is_file, places), None):
        with suppress(pa.ArrowException), pq.ParquetFile(stored) as source:
            if source.metadata.num_rows and set(_COLUMNS) <= set(source.schema_arrow.names):
                return _with_label_keys(source.read([*_COLUMNS, "seed"]).to_pydict())
        answers = _of_predictions(stored, file, options)
    else:
        raise UserError(f"there is no model, and there are no test predictions at {run}; {_KINDS}")
    rows, truth, labels = zip(*answers, strict=True)
    return _with_label_keys({"id": list(map(str, rows)), "true_label": truth, "label": labels})


def _with_label_keys(columns: dict) -> pa.Table:
    """Two models may spell a class differently."""
    return pa.table(columns | {name: [_key(str(cell)) for cell in columns[name]] for name in _COLUMNS[1:]})


def _of_model(folder: Path, file: Path | None, options: TableOptions, device: str | None) -> Answers:
    from docstrata.api.bulk import predict_stream  # late, since only a model needs torch
    from docstrata.cli.inputs import open_model_and_file

    if file is None:
        raise UserError(f"{folder} is a model, so name the labelled file to score it on: compare A B FILE")
    with open_model_and_file(folder, device, file, options, "required") as (model, source):
        for batch, predictions in predict_stream(model, scorable(source, options.split, Counter())):
            columns = (batch["row"], batch["label"], predictions["label"])
            yield from zip(*(column.to_pylist() for column in columns), strict=True)


def _of_predictions(path: Path, file: Path | None, options: TableOptions) -> Answers:
    with open_records(path, str(path), TableOptions(), needs_labels=True) as records:
        if not {"row", "label", "confidence"} <= set(records.columns):
            raise UserError(f"{path} is not a Parquet table of a run, nor what `predict` writes; {_KINDS}")
        rows = {cells.get("row"): cells for _, cells in records.rows}
    if file is None:
        column = _true_column(path, records.columns, list(rows.values()), options.label)
        scored = ((row, cells) for row, cells in rows.items() if cells.get("note") != "empty")
        truth = {row: cells[column] for row, cells in scored if _key(cells.get(column))}
        if not truth:
            raise UserError(f"no row of {path} has both words and a label in {column!r}; check --label")
    else:
        skipped: Counter[str] = Counter()
        with open_documents(file, options, "required") as source:
            batches = (each.select(["row", "label"]) for each in scorable(source, options.split, skipped))
            truth = {str(each["row"]): each["label"] for batch in batches for each in batch.to_pylist()}
        if len(truth) + skipped.total() != len(rows) or truth.keys() - rows.keys():
            raise UserError(f"{path} does not have a row for each of {file}; run `predict` on that file")
    return ((row, true, rows[row].get("label", "")) for row, true in truth.items())


def _true_column(path: Path, columns: list[str], rows: list[dict], named: str | None) -> str:
    """The column that `predict` copied from its input: the named one, or the one that holds classes."""
    copied = [name for name in columns if name not in ("row", "label", "confidence") and name[:2] != "p_"]
    if named:
        found = [name for name in copied if name in (named, f"input_{named}")]
    else:
        classes = {_key(name[2:]) for name in columns if name.startswith("p_")}
        filled = {name: [key for row in rows if (key := _key(row.get(name)))] for name in copied}
        found = [name for name, keys in filled.items() if 2 * sum(key in classes for key in keys) > len(keys)]
    if len(found) != 1:
        cure = "give the labelled file too (compare A B FILE), or name the column with --label"
        raise UserError(f"{path} has no single column of true labels; {cure}")
    return found[0]


def _key(label: str | None) -> str:
    """A CSV file has an apostrophe before a label that a spreadsheet would take for a formula."""
    return label_key((label or "").lstrip("'"))
