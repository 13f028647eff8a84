"""What evaluate, predict and explain share: a model, and a file read as that model's was."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from docstrata.api.classifier import Classifier
from docstrata.cli.options import protect_input
from docstrata.corpus.labels import label_key
from docstrata.corpus.tables import DocumentSource, LabelUse, TableOptions, open_documents
from docstrata.system.runtime import reuse_freed_memory, spare_arrow_pandas

log = logging.getLogger(__name__)


@contextmanager
def open_model_and_file(
    folder: Path,
    device: str | None,
    file: Path,
    options: TableOptions,
    labels: LabelUse,
    out: Path | None = None,
    cascade: bool = True,
) -> Iterator[tuple[Classifier, DocumentSource]]:
    protect_input(file, out)
    reuse_freed_memory()
    spare_arrow_pandas()
    classifier = Classifier.load(folder, device, cascade)
    known = classifier.description
    options = replace(options, prefer_text=tuple(known.text_columns), prefer_label=known.label_column)
    if known.label_column is None:  # it may have been trained on a column for each label
        options = replace(options, prefer_tags=tuple(known.labels))
    with open_documents(file, options, labels) as source:
        yield classifier, source
    for problem in source.problems:
        log.warning("%s", problem)
    for reason, count in source.skipped.items():
        log.warning("rows skipped for %s: %d", reason, count)


def true_labels(
    batch: pa.Table, classifier: Classifier, source: DocumentSource | None = None
) -> list[str | None]:
    """As the model spells them. One that was trained on a file's class numbers gets those for their names."""
    spellings, known = batch["label"].to_pylist(), set(map(label_key, classifier.description.labels))
    if source and source.label_numbers and known.isdisjoint(map(label_key, source.label_numbers)):
        spellings = [source.label_numbers.get(each, each) for each in spellings]
    return classifier.model.target.cells(spellings)
