"""docstrata explain: what decided each prediction, in the terminal, on a page or as JSON."""

import csv
import heapq
import json
import logging
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

from docstrata.cli import options
from docstrata.system.console import progress
from docstrata.system.errors import UserError

if TYPE_CHECKING:
    from docstrata.api.classifier import Classifier
    from docstrata.corpus.tables import DocumentSource
    from docstrata.stack.explain.explanation import Explanation

DEFAULT_LIMIT, PRINTED_LIMIT = 200, 5

log = logging.getLogger(__name__)


class Document(NamedTuple):
    row: int
    id: str
    text: str
    label: str | None


def explain(
    folder: options.ModelFolder,
    file: options.FileOrText,
    out: Annotated[
        Path | None,
        Option("--out", metavar="F", help="A .html or .json file. By default, text on standard output."),
    ] = None,
    rows: Annotated[
        str | None, Option("--rows", metavar="LIST", help="Rows from 1, such as 3,10-12.")
    ] = None,
    mistakes: Annotated[
        bool, Option("--mistakes", help="Only wrong predictions, the most confident first.")
    ] = False,
    limit: Annotated[
        int | None,
        Option(
            "--limit",
            metavar="N",
            min=1,
            help=f"At most N. Without --rows or --ids: {PRINTED_LIMIT}, or {DEFAULT_LIMIT} with --out.",
        ),
    ] = None,
    text: options.Text = None,
    label: options.Label = None,
    identifier: options.Id = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    lines: options.Lines = False,
    device: options.Device = None,
    split: options.TestSplit = None,
    ids: Annotated[
        str | None,
        Option("--ids", metavar="LIST", help="Values of the --id column, or a folder's files, such as A,B."),
    ] = None,
    no_cascade: options.NoCascade = False,
    force: options.Force = False,
) -> None:
    """Show which words, sentences and clauses decided each prediction."""
    if out is not None and out.suffix.lower() not in (".html", ".htm", ".json"):
        raise UserError(f"cannot write explanations to {out}; name a file that ends in .html or .json")
    wanted = None if rows is None else _read_ranges(rows)
    names = None if ids is None else _read_ids(ids)
    if names and wanted:
        raise UserError("--rows and --ids both choose documents; give one of them")
    if names and not identifier and not file.is_dir():
        raise UserError("--ids needs the column that holds the ids; name it with --id")
    limit = limit or (sys.maxsize - 1 if wanted or names else DEFAULT_LIMIT if out else PRINTED_LIMIT)

    from docstrata.cli.inputs import open_model_and_file
    from docstrata.corpus.tables import LabelUse, TableOptions
    from docstrata.stack.explain.terminal import printable
    from docstrata.system.outputs import guarded_output, require_replaceable

    require_replaceable(out, "explain", file, force)
    table = TableOptions(
        tuple(text or ()), None, identifier, split, sheet=sheet, encoding=encoding, lines=lines
    ).with_labels(label)
    labels: LabelUse = "required" if mistakes else "optional"
    with open_model_and_file(folder, device, file, table, labels, cascade=not no_cascade) as (model, source):
        documents = _documents(model, source, wanted, split)
        if names:
            place = f"{source.name}'s test rows" if split else source.name
            documents = iter(_with_ids(documents, names, place, are_paths=not identifier))
        if mistakes:
            chosen = [document for _, document in heapq.nsmallest(limit + 1, _mistakes(model, documents))]
        else:
            chosen = list(islice(documents, limit + 1))
    if len(chosen) > limit:
        log.info("showing the first %d documents; --limit allows more", limit)
    chosen, explanations = chosen[:limit], []
    target = model.model.target
    if unseen := set(target.names(each.label for each in chosen if each.label)) - set(target.labels):
        log.warning(
            "labels that the model never saw show as mistakes: %s",
            ", ".join(map(printable, sorted(unseen)[:10])),
        )
    if not chosen:
        log.warning("there are no %s to show", "mistakes" if mistakes else "documents")
    model.description.label_type = "str"  # as files spell labels, whatever their type in Python
    truths = [target.true_fields(each.label) if each.label else {} for each in chosen]
    with progress("explaining", len(chosen)) as advance:
        explained = model.explain_all(
            (each.text for each in chosen), (each.get("true_labels", ()) for each in truths)
        )
        for document, truth, explanation in zip(chosen, truths, explained, strict=True):
            explanations.append(replace(explanation, row=document.row, id=document.id, **truth))
            advance(1)
    if out is None:
        _print(explanations)
    else:
        with guarded_output(out, "explain", file, force):
            _write(explanations, out)


def _print(explanations: list["Explanation"]) -> None:
    from rich.console import Console

    from docstrata.stack.explain.terminal import explanation_text

    console = Console(force_terminal=sys.stdout.isatty(), force_jupyter=False, soft_wrap=True)
    for index, explanation in enumerate(explanations):
        if index:
            console.line()
        console.print(explanation_text(explanation))


def _write(explanations: list["Explanation"], out: Path) -> None:
    from docstrata.stack.explain.pages import explanation_page
    from docstrata.system.storage import replacing

    if out.suffix.lower() == ".json":
        content = json.dumps([explanation.to_dict() for explanation in explanations], ensure_ascii=False)
    else:
        content = explanation_page(explanations)
    with replacing(out) as scratch:
        scratch.write_text(content + "\n", encoding="utf-8", newline="\n")
    log.info("wrote %s", out)


def _read_ranges(rows: str) -> list[range]:
    ranges = []
    for item in rows.split(","):
        match = re.fullmatch(r"\s*(\d{1,15})\s*(?:-\s*(\d{1,15})\s*)?", item)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
            raise UserError(f"--rows cannot read {item!r}; rows count from 1, as in --rows 3,10-12")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return ranges


def _read_ids(ids: str) -> list[str]:
    """As a row of CSV, so that an id with a comma can be quoted."""
    cells = (cell.strip() for row in csv.reader(ids.splitlines(), skipinitialspace=True) for cell in row)
    if not (names := list(dict.fromkeys(filter(None, cells)))):
        raise UserError("--ids is empty; list some, as in --ids A,B")
    return names


def _with_ids(documents: Iterator[Document], names: list[str], place: str, are_paths: bool) -> list[Document]:
    """Every document that has one of the names. A file answers to its path and to the last part of it."""
    from docstrata.corpus.tables.records import listing

    wanted, found, chosen, example = set(names), set[str](), [], ""
    for document in documents:
        example = example or f"; the first id there is {listing([document.id])}"
        if own := wanted & {document.id, document.id.rpartition("/")[2] if are_paths else document.id}:
            found |= own
            chosen.append(document)
    if missing := [name for name in names if name not in found]:
        raise UserError(
            f"--ids asks for {listing(missing, most=5)}, which no document in {place} has{example}"
        )
    return chosen


def _documents(
    model: "Classifier", source: "DocumentSource", wanted: list[range] | None, split: str | None
) -> Iterator[Document]:
    from docstrata.cli.inputs import true_labels
    from docstrata.system.schemas import TEST

    last = max(span[-1] for span in wanted) if wanted else None
    for batch in source.batches():
        columns = (batch[name].to_pylist() for name in ("row", "part", "id", "text"))
        for row, part, *fields in zip(*columns, true_labels(batch, model, source), strict=True):
            if (not split or part == TEST) and (wanted is None or any(row in span for span in wanted)):
                yield Document(row, *fields)
            if last is not None and row >= last:
                return
    if last is not None and last > source.last_row:
        raise UserError(f"--rows asks for row {last}, but the file has {source.last_row:,} rows")


def _mistakes(model: "Classifier", documents: Iterator[Document]) -> Iterator[tuple[float, Document]]:
    """Each with its gravity negated, so that the gravest sort first."""
    labelled = (document for document in documents if document.label)
    with progress("documents", None) as advance:
        while chunk := list(islice(labelled, 1000)):
            predictions = model.predict_table(document.text for document in chunk)
            gravities = model.model.target.mistakes(predictions, [str(each.label) for each in chunk])
            yield from ((-gravity, each) for gravity, each in zip(gravities, chunk, strict=True) if gravity)
            advance(len(chunk))
