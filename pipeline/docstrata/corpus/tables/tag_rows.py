"""A table with a row for each label of a text, or a folder for each label, as documents with several."""

import hashlib
import json
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import pyarrow as pa

from docstrata.corpus.labels import label_key, listed_labels
from docstrata.corpus.tables.names import is_bookkeeping
from docstrata.corpus.tables.records import Record, as_text
from docstrata.system.storage import read_shards, scratch_folder, table_writer

log = logging.getLogger(__name__)

# A batch's column of `document_key`, which is null for a row that is never merged.
KEY = pa.field("document_key", pa.binary())

_BETWEEN_TAGS = re.compile(r"[,#\s]+")


def find_document_id(columns: Iterable[str], text: Sequence[str], sample: Sequence[Record]) -> str | None:
    """Find an id that the rows of one document share. It tells apart two documents with the same text."""
    texts = [as_text([cells.get(column) for column in text]) for _, cells in sample]
    for column in filter(is_bookkeeping, columns):
        ids = [as_text(cells.get(column)) for _, cells in sample]
        n_ids = len(set(ids))
        names_one_text = n_ids == len(set(zip(ids, texts, strict=True)))
        # Nearly all the repeats of a text must be repeats of its id.
        explains_repeats = len(sample) - n_ids > 0.5 * (len(sample) - len(set(texts)))
        if names_one_text and explains_repeats:
            return column
    return None


def document_key(text: str, identifier: str, part: str | None) -> bytes:
    """Return a digest that is equal for the rows of one document."""
    identity = [" ".join(text.split()), identifier, part]
    return hashlib.blake2b(json.dumps(identity).encode(), digest_size=12).digest()


def merge_tag_rows(batches: Iterable[pa.Table], schema: pa.Schema) -> Iterator[pa.Table]:
    """Give each document's first row all its labels, and drop its other rows and the `KEY` column."""
    labels: dict[bytes, list[str]] = {}
    n_rows = 0
    # The rows of a document may lie anywhere, so the texts wait on disk until all have been seen.
    with scratch_folder(None) as folder:
        path = folder / "rows.parquet"
        with table_writer(path, schema) as write:
            for batch in batches:
                write(batch)
                for key, label in zip(batch[KEY.name].to_pylist(), batch["label"].to_pylist(), strict=True):
                    if key is not None:
                        labels.setdefault(key, []).append(label)
                        n_rows += 1
        spellings = {label for cells in labels.values() for label in cells}
        is_row_per_tag = n_rows > len(labels) and not _has_cells_of_several(spellings)
        if is_row_per_tag:
            log.info("%s labelled rows are read as %s documents.", f"{n_rows:,}", f"{len(labels):,}")
        for batch in read_shards(path):
            merged = _merged(batch, labels) if is_row_per_tag else batch
            if len(merged):
                yield merged.drop_columns(KEY.name)


def _has_cells_of_several(spellings: Collection[str]) -> bool:
    """In a table with such cells a row is a whole document, so the repeats of a text are only copies."""
    keys = set(map(label_key, spellings))
    for spelling in spellings:
        listed = listed_labels(spelling)
        if listed is not None:
            has_several = len(listed) > 1
        else:
            n_known_parts = sum(label_key(part) in keys for part in _BETWEEN_TAGS.split(spelling))
            has_several = ";" in spelling or "|" in spelling or n_known_parts > 1
        if has_several:
            return True
    return False


def _merged(batch: pa.Table, labels: dict[bytes, list[str]]) -> pa.Table:
    """A document's labels are taken out of `labels` at its first row."""
    is_kept = []
    cells = []
    for key, label in zip(batch[KEY.name].to_pylist(), batch["label"].to_pylist(), strict=True):
        is_kept.append(key is None or key in labels)
        if key in labels:
            cells.append(_as_list(labels.pop(key)))
        else:
            cells.append(label)
    position = batch.schema.get_field_index("label")
    return batch.set_column(position, "label", pa.array(cells, pa.string())).filter(is_kept)


def _as_list(spellings: list[str]) -> str:
    tags: list[str] = []
    for spelling in spellings:
        listed = listed_labels(spelling)
        tags += [spelling] if listed is None else listed
    return json.dumps(list(dict.fromkeys(tags)), ensure_ascii=False)
