"""Read Yelp 2013, 2014 and 2015 and the ten-class IMDb, as Tang, Qin and Liu (2015) released them."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from docstrata.corpus.datasets.copies import Copy
from docstrata.corpus.datasets.rows import Row, bad_line, batches, compare_count, file_lines
from docstrata.system.schemas import TEST, TRAIN, VALIDATION

log = logging.getLogger(__name__)


class Release(NamedTuple):
    """A release has these published sizes, against which a copy is checked."""

    n_classes: int
    n_documents: int


RELEASES = {
    "yelp-2013": Release(5, 335_018),
    "yelp-2014": Release(5, 1_125_457),
    "yelp-2015": Release(5, 1_569_264),
    "imdb-10": Release(10, 348_415),
}


def read_tang(name: str, copy: Copy) -> Iterator[pa.Table]:
    """Yield the reviews of the training, validation and test files, in that order."""
    release = RELEASES[name]
    found = 0
    for part in (TRAIN, VALIDATION, TEST):
        if part not in copy:
            log.warning("%s has no %s file, so that part is drawn from the training file", name, part)
            continue
        for batch in batches(_rows(copy[part], part, release.n_classes)):
            found += len(batch)
            yield batch
    compare_count(name, found, release.n_documents)


def _rows(path: Path, part: str, n_classes: int) -> Iterator[Row]:
    labels = {str(rating) for rating in range(1, n_classes + 1)}
    for number, line in enumerate(file_lines(path), 1):
        if line.isspace():
            continue
        fields = line.split("\t\t", 3)
        if len(fields) < 4 or fields[2].strip() not in labels:
            shape = f"user, product, a rating from 1 to {n_classes} and text, with two tabs between them"
            raise bad_line(path, number, f"is not {shape}")
        _user, _product, rating, review = fields
        sentences = [sentence.strip() for sentence in review.split("<sssss>")]
        text = "\n".join(sentence for sentence in sentences if sentence)
        yield {"id": f"{part}/{number}", "text": text, "label": rating.strip(), "part": part}
