"""The two sides of `compare`: each document's id, true label and predicted label."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import compress, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from docstrata.api.bulk import predict_stream
from docstrata.api.scorable import ScorableRows
from docstrata.cli.inputs import open_model_and_file, with_model_labels
from docstrata.corpus.chance import is_chooser, random_rows
from docstrata.corpus.clusters import ClusterFinder
from docstrata.corpus.labels import label_key
from docstrata.corpus.parts import stored_target
from docstrata.corpus.tables import TableOptions, open_documents
from docstrata.corpus.tables.formats import open_records
from docstrata.corpus.tables.records import as_text
from docstrata.stack.files import MANIFEST
from docstrata.steps.workflow.project.revisions import fetch_output
from docstrata.system.errors import UserError
from docstrata.system.schemas import CHOSEN_BY, PLACE
from docstrata.system.storage import scratch_folder
from docstrata.targets import TARGETS, OneLabel, Target
from docstrata.targets.evaluation.verdict import Pair

_COLUMNS = ["id", "true_label", "label"]
_KINDS = (
    "give a model folder, a file from `predict`, a folder from `repeat`, a project, or an experiment's name"
)
# By a column that only that target's predictions have: the target, and the column of its answers.
_TARGETS = {"confidence": ("label", "label"), "labels": ("labels", "labels"), "low": ("number", "value")}

Row = dict[str, Any]


@dataclass(frozen=True)
class _Side:
    target: str
    table: pa.Table  # as `Pair` takes it, and perhaps with each row's `text` and `place`
    learned: frozenset[str] = frozenset()  # the ids of the rows that its model learned from
    untrusted: frozenset[str] = frozenset()  # those that may not be scored for another reason


@contextmanager
def located(names: Sequence[Path], wants_models: bool) -> Iterator[list[Path]]:
    """Yield the sides' paths. A project or an experiment's name stands for its model or its predictions."""
    output = "data/model" if wants_models else "data/predictions.parquet"
    with scratch_folder(None) as scratch:
        runs = []
        for number, name in enumerate(names):
            run = name.expanduser()
            if wants_models and (run / output / MANIFEST).is_file():  # a project
                run /= output
            elif not (run / MANIFEST).is_file() and _stored_file(run) is None:
                run = fetch_output(str(name), output, scratch / str(number)) or run
            runs.append(run)
        yield runs


def read_pair(
    runs: Sequence[Path], file: Path | None, options: TableOptions, device: str | None, with_texts: bool
) -> tuple[Pair, int]:
    """Take both runs' answers on the rows that neither model learned from, and count the rows left out."""
    if file is None and (options.split or options.group):
        flag = "--split" if options.split else "--group"
        raise UserError(f"{flag} names a column of the labelled file; give that too: compare A B FILE")
    if file is not None and not (file.is_file() or file.is_dir()):
        raise UserError(f"{file} is no file or folder; check the path, or save a pipe to a file")
    first, second = (_read_side(run, file, replace(options, places=with_texts), device) for run in runs)
    kinds = [TARGETS.get(side.target, OneLabel) for side in (first, second)]
    if kinds[0].test_metric != kinds[1].test_metric:
        raise UserError("the two runs predict different kinds of target; train both with the same --target")
    learned = first.learned | second.learned
    left_out = pa.array(learned | first.untrusted | second.untrusted, pa.string())
    tables = [side.table.filter(~pc.field("id").isin(left_out)) for side in (first, second)]
    if not all(map(len, tables)):
        raise UserError("every row is one that a model learned from; give rows that neither was trained on")
    target = _shared_target(kinds[0], tables)
    return Pair(_respelled(tables[0], target), _respelled(tables[1], target), target), len(learned)


def _shared_target(kind: type[Target], tables: list[pa.Table]) -> Target:
    """Two models may spell a class differently, and the first spelling stands for all."""
    labels: dict[str, str] = {}
    for table in tables:
        spellings = [cell for name in ("label", "true_label") for cell in table[name].unique().to_pylist()]
        stated = [name[2:] for name in table.column_names if name.startswith("p_")]
        for label in (*stated, *kind.names(filter(None, kind().cells(spellings)))):
            labels.setdefault(label_key(label), label)
    return kind(list(labels.values()))


def _respelled(table: pa.Table, target: Target) -> pa.Table:
    labels = {label_key(label): label for label in target.labels}
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name in ("true_label", "label"):
            column = pa.array([cell or "" for cell in target.cells(column.to_pylist())], pa.string())
        elif name.startswith("p_"):
            name = f"p_{labels[label_key(name[2:])]}"
        columns[name] = column
    return pa.table(columns)


def _read_side(run: Path, file: Path | None, options: TableOptions, device: str | None) -> _Side:
    if (run / MANIFEST).is_file():
        return _of_model(run, file, options, device)
    stored = _stored_file(run)
    if stored is None:
        raise UserError(f"there is no model, and there are no test predictions at {run}; {_KINDS}")
    with suppress(pa.ArrowException), pq.ParquetFile(stored) as source:
        if source.metadata.num_rows and set(_COLUMNS) <= set(source.schema_arrow.names):
            columns = source.read([*_COLUMNS, "seed", "cluster"]).to_pydict()
            columns |= {name: list(map(str, columns[name])) for name in _COLUMNS}
            return _Side(stored_target(stored), pa.table(columns))
    return _of_predictions(stored, file, options)


def _stored_file(run: Path) -> Path | None:
    paths = (run, run / "predictions.parquet", run / "data" / "predictions.parquet")
    return next(filter(Path.is_file, paths), None)


def _of_model(folder: Path, file: Path | None, options: TableOptions, device: str | None) -> _Side:
    if file is None:
        raise UserError(f"{folder} is a model, so name the labelled file to score it on: compare A B FILE")
    tables = []
    with open_model_and_file(folder, device, file, options, "required") as (model, source):
        rows = ScorableRows(source.name, options.split, model.model)
        for batch, predictions in predict_stream(model, rows.batches(with_model_labels(source, model))):
            columns = _truth(batch)
            columns["label"] = pa.array(model.model.target.answered(predictions), pa.string())
            columns |= {name: predictions[name] for name in predictions.column_names if name.startswith("p_")}
            tables.append(pa.table(columns))
    return _trusted_side(model.description.target, pa.concat_tables(tables), rows)


def _truth(batch: pa.Table) -> dict[str, Any]:
    columns = {"id": batch["row"].cast(pa.string()), "true_label": batch["label"]}
    if PLACE.name in batch.column_names:
        columns |= {name: batch[name] for name in ("text", PLACE.name)}
    return columns


def _trusted_side(target: str, table: pa.Table, rows: ScorableRows) -> _Side:
    untrusted = frozenset(table["id"].filter(~rows.trusted()).to_pylist())
    rows.announce()
    table = table.append_column("cluster", pa.array(rows.finder.clusters()))
    return _Side(target, table, frozenset(map(str, rows.learned)), untrusted)


def _of_predictions(path: Path, file: Path | None, options: TableOptions) -> _Side:
    with open_records(path, str(path), TableOptions(), needs_labels=True) as records:
        kinds = [_TARGETS[name] for name in records.columns[:4] if name in _TARGETS]
        if "row" not in records.columns or not kinds:
            raise UserError(f"{path} is not a Parquet table of a run, nor what `predict` writes; {_KINDS}")
        rows = {str(cells.get("row")): cells for _, cells in records.rows}
    name, answer_column = kinds[0]
    written = takewhile(
        lambda column: column != "note", records.columns
    )  # the rest are copied from the input
    stated = [column for column in written if column.startswith("p_")]
    target = TARGETS[name]([column[2:] for column in stated])
    if file is None:
        column = _true_column(path, records.columns, list(rows.values()), options.label, target)
        side = _Side(name, _copied_labels(rows, column))
    else:
        side = _labels_of_file(file, replace(options, target=name), path, rows)

    cells = pa.array(target.cells(side.table["true_label"].to_pylist()), pa.string())
    table = side.table.set_column(1, "true_label", cells).filter(cells.is_valid())
    if not len(table):
        raise UserError(f"no row of {path} has both words and a label; check --label")
    answered = [rows[row] for row in table["id"].to_pylist()]
    table = table.append_column("label", pa.array([_text(row.get(answer_column)) or "" for row in answered]))
    with suppress(ValueError):  # a spreadsheet may have rewritten them, and only one metric needs them
        probabilities = np.array(
            [[_text(row.get(column)) or "" for column in stated] for row in answered], float
        )
        for column, values in zip(stated, probabilities.T, strict=True):
            table = table.append_column(column, pa.array(values))
    return replace(side, table=table)


def _copied_labels(rows: dict[str, Row], column: str) -> pa.Table:
    """The file may hold the input's `text` and `chosen_by` too, which then count as they would there."""
    rows = {
        row: cells for row, cells in rows.items() if cells.get("note") != "empty" and _text(cells.get(column))
    }
    choosers = [(_text(cells.get(CHOSEN_BY)) or "").casefold() for cells in rows.values()]
    is_random = random_rows([chooser if is_chooser(chooser) else None for chooser in choosers])
    rows = dict(compress(rows.items(), is_random))
    labels = [_text(cells.get(column)) for cells in rows.values()]
    table = pa.table({"id": pa.array(rows, pa.string()), "true_label": pa.array(labels, pa.string())})
    texts = [_text(cells.get("text")) for cells in rows.values()]
    if not texts or None in texts:
        return table
    finder = ClusterFinder()
    finder.add(pa.table({"text": texts, "group": pa.nulls(len(texts))}))
    return table.append_column("cluster", pa.array(finder.clusters()))


def _labels_of_file(file: Path, options: TableOptions, path: Path, rows: dict[str, Row]) -> _Side:
    with open_documents(file, options, "required") as source:
        scorable = ScorableRows(source.name, options.split)
        table = pa.concat_tables(pa.table(_truth(batch)) for batch in scorable.batches(source.batches()))
    if source.last_row != len(rows) or set(table["id"].to_pylist()) - rows.keys():
        raise UserError(f"{path} does not have a row for each of {file}; run `predict` on that file")
    return _trusted_side(options.target or "label", table, scorable)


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
