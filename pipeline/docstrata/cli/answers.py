"""One side of `compare`: each document's id, true label and predicted label."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from docstrata.cli.evaluate import scorable
from docstrata.corpus.labels import label_key
from docstrata.corpus.parts import stored_target
from docstrata.corpus.tables import TableOptions, open_documents
from docstrata.corpus.tables.formats import open_records
from docstrata.corpus.tables.records import as_text
from docstrata.system.errors import UserError
from docstrata.targets import TARGETS, OneLabel, Target
from docstrata.targets.evaluation.significance import Correctness

_COLUMNS = ["id", "true_label", "label"]
_KINDS = "give a model folder, a file from `predict`, a project, or a folder from `repeat`"

Answers = tuple[str, list[str], list[str], list[str]]  # the target; the rows, their truth and their answers
# By a column that only that target's predictions have: the target, and the column of its answers.
_TARGETS = {"confidence": ("label", "label"), "labels": ("labels", "labels"), "low": ("number", "value")}


def read_scores(run: Path, file: Path | None, options: TableOptions, device: str | None) -> Correctness:
    if file is None and options.split:
        raise UserError("--split names a column of the labelled file; give that too: compare A B FILE")
    if file is not None and not (file.is_file() or file.is_dir()):
        raise UserError(f"{file} is no file or folder; check the path, or save a pipe to a file")
    places = (run, run / "predictions.parquet", run / "data" / "predictions.parquet")
    if (run / "model.json").is_file():
        target, *columns = _of_model(run, file, options, device)
    elif stored := next(filter(Path.is_file, places), None):
        with suppress(pa.ArrowException), pq.ParquetFile(stored) as source:
            if source.metadata.num_rows and set(_COLUMNS) <= set(source.schema_arrow.names):
                return _scored(stored_target(stored), source.read([*_COLUMNS, "seed"]).to_pydict())
        target, *columns = _of_predictions(stored, file, options)
    else:
        raise UserError(f"there is no model, and there are no test predictions at {run}; {_KINDS}")
    return _scored(target, dict(zip(_COLUMNS, columns, strict=True)))


def _scored(target: str, columns: dict) -> Correctness:
    """Two models may spell a class differently."""
    keys = {name: [_key(str(cell)) for cell in columns[name]] for name in _COLUMNS[1:]}
    scorer = TARGETS.get(target, OneLabel)()
    return Correctness.of(
        pa.table(columns | {name: scorer.cells(keys[name]) for name in keys}), "label", scorer
    )


def _of_model(folder: Path, file: Path | None, options: TableOptions, device: str | None) -> Answers:
    from docstrata.api.bulk import predict_stream  # late, since only a model needs torch
    from docstrata.cli.inputs import open_model_and_file

    if file is None:
        raise UserError(f"{folder} is a model, so name the labelled file to score it on: compare A B FILE")
    rows, truth, answers = list[str](), list[str](), list[str]()
    with open_model_and_file(folder, device, file, options, "required") as (model, source):
        for batch, predictions in predict_stream(model, scorable(source, options.split, Counter(), model)):
            rows += map(str, batch["row"].to_pylist())
            truth += batch["label"].to_pylist()
            answers += model.model.target.answered(predictions)
    return model.description.target, rows, truth, answers


def _of_predictions(path: Path, file: Path | None, options: TableOptions) -> Answers:
    with open_records(path, str(path), TableOptions(), needs_labels=True) as records:
        kinds = [_TARGETS[name] for name in records.columns[:4] if name in _TARGETS]
        if "row" not in records.columns or not kinds:
            raise UserError(f"{path} is not a Parquet table of a run, nor what `predict` writes; {_KINDS}")
        rows = {str(cells.get("row")): cells for _, cells in records.rows}
    name, answer = kinds[0]
    target = TARGETS[name]([column[2:] for column in records.columns if column.startswith("p_")])
    if file is None:
        copied = (
            records.columns[records.columns.index("note") + 1 :]
            if "note" in records.columns
            else records.columns[3:]
        )
        column = _true_column(path, copied, list(rows.values()), options.label, target)
        truth = {row: _text(cells.get(column)) for row, cells in rows.items() if cells.get("note") != "empty"}
    else:
        with open_documents(file, options, "required") as source:
            batches = (each.select(["row", "label"]) for each in scorable(source, options.split, Counter()))
            truth = {str(each["row"]): each["label"] for batch in batches for each in batch.to_pylist()}
        if source.last_row != len(rows) or truth.keys() - rows.keys():
            raise UserError(f"{path} does not have a row for each of {file}; run `predict` on that file")
    cells = {row: cell for row, cell in zip(truth, target.cells(list(truth.values())), strict=True) if cell}
    if not cells:
        raise UserError(f"no row of {path} has both words and a label; check --label")
    return name, list(cells), list(cells.values()), [_text(rows[row].get(answer)) or "" for row in cells]


def _true_column(path: Path, copied: list[str], rows: list[dict], named: str | None, target: Target) -> str:
    """The column that `predict` copied from its input: the named one, or the one that holds the target."""

    def holds_target(name: str) -> bool:
        spellings = list(filter(None, (_text(row.get(name)) for row in rows)))
        cells = filter(None, target.cells(spellings))
        return 2 * sum(set(target.names([cell])) <= {*target.labels, "value"} for cell in cells) > len(
            spellings
        )

    found = [name for name in copied if (name in (named, f"input_{named}") if named else holds_target(name))]
    if len(found) != 1:
        cure = "give the labelled file too (compare A B FILE), or name the column with --label"
        raise UserError(f"{path} has no single column of true labels; {cure}")
    return found[0]


def _text(cell: object) -> str | None:
    return None if cell is None else as_text(cell).lstrip("'").strip() or None


def _key(label: str | None) -> str:
    """A CSV file has an apostrophe before a label that a spreadsheet would take for a formula."""
    return label_key((label or "").lstrip("'"))
