"""What evaluate, predict and explain share: a model, and a file read as that model's was."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from docstrata.api.classifier import Classifier
from docstrata.cli.options import protect_input
from docstrata.corpus.labels import label_key
from docstrata.corpus.tables import DocumentSource, LabelUse, TableOptions, open_documents
from docstrata.system.runtime import reuse_freed_memory


@contextmanager
def open_model_and_file(
    folder: Path,
    device: str | None,
    file: Path,
    options: TableOptions,
    labels: LabelUse,
    out: Path | None = None,
) -> Iterator[tuple[Classifier, DocumentSource]]:
    protect_input(file, out)
    reuse_freed_memory()
    classifier = Classifier.load(folder, device)
    known = classifier.description
    options = replace(options, prefer_text=tuple(known.text_columns), prefer_label=known.label_column)
    with open_documents(file, options, labels) as source:
        yield classifier, source


def true_labels(batch: pa.Table, classifier: Classifier) -> list[str | None]:
    """As the model spells them. A label that it never saw stays as written."""
    spellings = {label_key(label): label for label in classifier.description.labels}
    return [label and spellings.get(label_key(label), label.strip()) for label in batch["label"].to_pylist()]
