"""The two sides of `compare`: each document's id, true label and predicted label."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from docstrata.api.bulk import predict_stream
from docstrata.cli.inputs import open_model_and_file
from docstrata.cli.scorable import ScorableRows, with_model_labels
from docstrata.corpus.labels import label_key
from docstrata.corpus.parts import stored_target
from docstrata.corpus.tables import TableOptions, open_documents
from docstrata.corpus.tables.formats import open_records
from docstrata.corpus.tables.records import as_text
from docstrata.stack.stack import MANIFEST
from docstrata.system.errors import UserError
from docstrata.targets import TARGETS, OneLabel, Target
from docstrata.targets.evaluation.significance import Correctness

_COLUMNS = ["id", "true_label", "label"]
_KINDS = "give a model folder, a file from `predict`, a project, or a folder from `repeat`"
# By a column that only that target's predictions have: the target, and the column of its answers.
_TARGETS = {"confidence": ("label", "label"), "labels": ("labels", "labels"), "low": ("number", "value")}

Row = dict[str, Any]


@dataclass(frozen=True)
class _Side:
    target: str
    columns: dict[str, list[Any]]  # those of _COLUMNS, and `seed` if it pools several
    learned: frozenset[str] = frozenset()  # the ids of the rows that its model learned from
    flattered: frozenset[str] = frozenset()  # those whose score an edit after `review` flatters


def read_scores(
    runs: Sequence[Path], file: Path | None, options: TableOptions, device: str | None
) -> tuple[list[Correctness], int]:
    """Score each run on the rows that no model among them learned from, and count the rows left out."""
    if file is None and options.split:
        raise UserError("--split names a column of the labelled file; give that too: compare A B FILE")
    if file is not None and not (file.is_file() or file.is_dir()):
        raise UserError(f"{file} is no file or folder; check the path, or save a pipe to a file")
    sides = [_read_side(run, file, options, device) for run in runs]
    learned = frozenset[str]().union(*(side.learned for side in sides))
    left_out = learned.union(*(side.flattered for side in sides))
    return [_scored(side, left_out) for side in sides], len(learned)


def _read_side(run: Path, file: Path | None, options: TableOptions, device: str | None) -> _Side:
    if (run / MANIFEST).is_file():
        return _of_model(run, file, options, device)
    paths = (run, run / "predictions.parquet", run / "data" / "predictions.parquet")
    stored = next(filter(Path.is_file, paths), None)
    if stored is None:
        raise UserError(f"there is no model, and there are no test predictions at {run}; {_KINDS}")
    with suppress(pa.ArrowException), pq.ParquetFile(stored) as source:
        if source.metadata.num_rows and set(_COLUMNS) <= set(source.schema_arrow.names):
            return _Side(stored_target(stored), source.read([*_COLUMNS, "seed"]).to_pydict())
    return _of_predictions(stored, file, options)


def _scored(side: _Side, left_out: frozenset[str]) -> Correctness:
    kept = [row not in left_out for row in side.columns["id"]]
    if not any(kept):
        raise UserError("every row is one that a model learned from; give rows that neither was trained on")
    columns = {name: list(compress(values, kept)) for name, values in side.columns.items()}
    scorer = TARGETS.get(side.target, OneLabel)()
    for name in ("true_label", "label"):  # two models may spell a class differently
        columns[name] = scorer.cells([label_key(str(cell)) for cell in columns[name]])
    return Correctness.of(pa.table(columns), "label", scorer)


def _of_model(folder: Path, file: Path | None, options: TableOptions, device: str | None) -> _Side:
    if file is None:
        raise UserError(f"{folder} is a model, so name the labelled file to score it on: compare A B FILE")
    columns: dict[str, list[Any]] = {name: [] for name in _COLUMNS}
    with open_model_and_file(folder, device, file, options, "required") as (model, source):
        rows = ScorableRows(source, options.split, model.model)
        for batch, predictions in predict_stream(model, rows.batches(with_model_labels(source, model))):
            columns["id"] += map(str, batch["row"].to_pylist())
            columns["true_label"] += batch["label"].to_pylist()
            columns["label"] += model.model.target.answered(predictions)
    flattered = frozenset(compress(columns["id"], ~rows.trusted()))
    rows.announce()
    return _Side(model.description.target, columns, frozenset(map(str, rows.learned)), flattered)


def _of_predictions(path: Path, file: Path | None, options: TableOptions) -> _Side:
    with open_records(path, str(path), TableOptions(), needs_labels=True) as records:
        kinds = [_TARGETS[name] for name in records.columns[:4] if name in _TARGETS]
        if "row" not in records.columns or not kinds:
            raise UserError(f"{path} is not a Parquet table of a run, nor what `predict` writes; {_KINDS}")
        rows = {str(cells.get("row")): cells for _, cells in records.rows}
    name, answer_column = kinds[0]
    target = TARGETS[name]([column[2:] for column in records.columns if column.startswith("p_")])
    if file is None:
        column = _true_column(path, records.columns, list(rows.values()), options.label, target)
        truth = {row: _text(cells.get(column)) for row, cells in rows.items() if cells.get("note") != "empty"}
    else:
        truth = _labels_of_file(file, replace(options, target=name), path, rows)
    cells = {row: cell for row, cell in zip(truth, target.cells(list(truth.values())), strict=True) if cell}
    if not cells:
        raise UserError(f"no row of {path} has both words and a label; check --label")
    answers = [_text(rows[row].get(answer_column)) or "" for row in cells]
    return _Side(name, {"id": list(cells), "true_label": list(cells.values()), "label": answers})


def _labels_of_file(
    file: Path, options: TableOptions, path: Path, rows: dict[str, Row]
) -> dict[str, str | None]:
    truth: dict[str, str | None] = {}
    with open_documents(file, options, "required") as source:
        scorable = ScorableRows(source, options.split)
        for batch in scorable.batches(source.batches()):
            truth.update(zip(map(str, batch["row"].to_pylist()), batch["label"].to_pylist(), strict=True))
    scorable.announce()
    if source.last_row != len(rows) or truth.keys() - rows.keys():
        raise UserError(f"{path} does not have a row for each of {file}; run `predict` on that file")
    return truth


def _true_column(path: Path, columns: list[str], rows: list[Row], named: str | None, target: Target) -> str:
    """Among those that `predict` copied from its input, it is the named one, or that with the labels."""
    copied = columns[columns.index("note") + 1 :] if "note" in columns else columns[3:]
    known = {*target.labels, "value"}

    def holds_target(name: str) -> bool:
        spellings = list(filter(None, (_text(row.get(name)) for row in rows)))
        cells = filter(None, target.cells(spellings))
        return 2 * sum(set(target.names([cell])) <= known for cell in cells) > len(spellings)

    if named:
        found = [name for name in copied if name in (named, f"input_{named}")]
    else:
        found = list(filter(holds_target, copied))
    if len(found) != 1:
        cure = "give the labelled file too (compare A B FILE), or name the column with --label"
        raise UserError(f"{path} has no single column of true labels; {cure}")
    return found[0]


def _text(cell: object) -> str | None:
    return None if cell is None else as_text(cell).strip() or None
