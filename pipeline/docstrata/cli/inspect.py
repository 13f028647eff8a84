"""docstrata inspect: what training would see in a file."""

import json
from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

from docstrata.cli import options
from docstrata.system.errors import UserError

_MOST_LABELS_SHOWN = 50


def inspect(
    file: options.File,
    as_json: options.Json = False,
    text: options.Text = None,
    label: options.Label = None,
    identifier: options.Id = None,
    split: options.Split = None,
    group: options.Group = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    language: Annotated[str, Option("--language", metavar="CODE", help="The texts' language.")] = "en",
) -> None:
    """Show what training would see: documents, labels, lengths and problems."""
    from docstrata.corpus.screening import screen
    from docstrata.corpus.tables import TableOptions, open_documents

    table = TableOptions(tuple(text or ()), label, identifier, split, group, sheet, encoding)
    with open_documents(file, table, "required") as source:
        screening = screen(source.batches, language)
    report = asdict(screening)
    del report["label_names"]
    try:
        screening.require_trainable()
    except UserError as error:
        if not screening.documents:
            raise
        report["problems"].insert(0, str(error))
    print(json.dumps(report, indent=2) if as_json else _describe(report))


def _describe(report: dict[str, Any]) -> str:
    lengths = ", ".join(f"{name} {length:,}" for name, length in report["lengths"].items())
    skipped = ", ".join(f"{count:,} ({reason})" for reason, count in report["skipped"].items())
    lines = [
        f"Documents   {report['documents']:,}",
        f"Unlabelled  {report['unlabelled']:,}",
        f"Skipped     {skipped or 0}",
        f"Characters  {report['characters']:,} ({lengths})",
        f"Classes     {len(report['labels']):,}",
    ]
    for name, count in list(report["labels"].items())[:_MOST_LABELS_SHOWN]:
        # Quoting keeps a label's control characters away from the terminal.
        shown = name if name.isprintable() else repr(name)
        lines.append(f"{count:>10,}  {count / report['documents']:6.1%}  {shown}")
    if len(report["labels"]) > _MOST_LABELS_SHOWN:
        lines.append(f"{'...':>10}  --json lists them all")
    lines.append(f"Problems    {len(report['problems'])}")
    return "\n".join([*lines, *(f"  - {problem}" for problem in report["problems"])])
