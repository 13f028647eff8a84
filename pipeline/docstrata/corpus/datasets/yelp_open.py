"""Read the reviews of Yelp's open data set, from which Abreu et al. (2019) took 500,000."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from docstrata.corpus.datasets.copies import WHOLE, Copy
from docstrata.corpus.datasets.rows import ROUGHLY, Row, bad_line, batches, compare_count, file_lines

# Yelp replaces the file with each release, and the paper gives only this round figure.
PUBLISHED_REVIEWS = 5_000_000


def read_yelp_open(copy: Copy) -> Iterator[pa.Table]:
    """Yield every review in the file, with its stars as its label."""
    found = 0
    for batch in batches(_rows(copy[WHOLE])):
        found += len(batch)
        yield batch
    compare_count("yelp-2018", found, PUBLISHED_REVIEWS, ROUGHLY)


def _rows(path: Path) -> Iterator[Row]:
    for number, line in enumerate(file_lines(path), 1):
        if line.isspace():
            continue
        try:
            review = json.loads(line)
        except (ValueError, RecursionError):
            raise bad_line(path, number, "is not valid JSON") from None
        match review:
            case {"text": str(text), "stars": 1 | 2 | 3 | 4 | 5 as stars}:
                yield {"id": str(review.get("review_id", number)), "text": text, "label": str(int(stars))}
            case _:
                raise bad_line(path, number, "is not a review with text and stars from 1 to 5")
