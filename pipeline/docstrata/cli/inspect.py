"""docstrata inspect: what training would see in a file."""

import json
from typing import Any

from docstrata.cli import options
from docstrata.system.errors import UserError

_MOST_LABELS_SHOWN, _EXAMPLE_CHARACTERS = 50, 70
_TARGETS = {"label": "one label", "labels": "several labels", "number": "a number"}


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
    language: options.Language = None,
    target: options.Target = None,
) -> None:
    """Show what training would see: documents, labels, language, examples and problems."""
    from docstrata.config.resolve import require_known
    from docstrata.corpus.tables import TableOptions, open_documents
    from docstrata.targets import TARGETS
    from docstrata.targets.recognition import screen_as
    from docstrata.text.language_codes import require_language

    require_known("target", target or "auto", ["auto", *TARGETS])
    require_language(language or "auto")
    table = TableOptions(tuple(text or ()), None, identifier, split, group, sheet, encoding)
    with open_documents(file, table.with_labels(label), "required") as source:
        screening = screen_as(source.batches, target or "auto", language or "auto", source)
    report = {"layout": source.layout, **vars(screening)}
    del report["label_names"], report["refusal"]
    try:
        screening.require_trainable()
    except UserError as error:
        if not screening.documents:
            raise
        report["problems"].insert(0, str(error))
    print(json.dumps(report, indent=2) if as_json else _describe(report))


def _describe(report: dict[str, Any]) -> str:
    from docstrata.corpus.language_advice import describe_languages
    from docstrata.text.language import Languages

    language = describe_languages(Languages(report["language"], report["languages"]))
    values = ", ".join(f"{name} {value:g}" for name, value in report["values"].items())
    lengths = ", ".join(f"{name} {length:,}" for name, length in report["lengths"].items())
    skipped = ", ".join(f"{count:,} ({reason})" for reason, count in report["skipped"].items())
    lines = [
        *([f"Layout      {report['layout']}"] if report["layout"] else []),
        f"Documents   {report['documents']:,}",
        f"Unlabelled  {report['unlabelled']:,}",
        f"Skipped     {skipped or 0}",
        f"Characters  {report['characters']:,} ({lengths})",
        f"Language    {report['language']}: {language}",
        f"Target      {_TARGETS.get(report['target'], report['target'])}",
        f"Values      {values}" if values else f"Classes     {len(report['labels']):,}",
    ]
    for name, count in list(report["labels"].items())[:_MOST_LABELS_SHOWN]:
        lines.append(f"{count:>10,}  {count / report['documents']:6.1%}  {_printable(name)}")
    if len(report["labels"]) > _MOST_LABELS_SHOWN:
        lines.append(f"{'...':>10}  --json lists them all")
    lines.append("Examples")
    for example in report["examples"]:
        text = " ".join(example["text"].split())
        text = text if len(text) <= _EXAMPLE_CHARACTERS else text[: _EXAMPLE_CHARACTERS - 3] + "..."
        lines.append(f"  {_printable(text)}  ->  {_printable(example['label'])}")
    lines.append(f"Problems    {len(report['problems'])}")
    return "\n".join([*lines, *(f"  - {problem}" for problem in report["problems"])])


def _printable(text: str) -> str:
    """Quoting keeps control characters away from the terminal."""
    return text if text.isprintable() else repr(text)
