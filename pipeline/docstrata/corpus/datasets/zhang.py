"""Yelp Full, Yahoo Answers and Amazon Full, as Zhang, Zhao and LeCun (2015) released them."""

import csv
import json
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from docstrata.corpus.archives import members
from docstrata.corpus.datasets.copies import CLASSES, WHOLE, ZHANG_FILES, ZHANG_FOLDERS, Copy
from docstrata.corpus.datasets.rows import Row, bad_line, batches, compare_count, decoded_lines, file_lines
from docstrata.corpus.downloads import Archive, fetch
from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN

HOST = "https://s3.amazonaws.com/fast-ai-nlp"
# Runs are matched whole, since an emoji is two \u escapes.
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')

log = logging.getLogger(__name__)


def _unescape_json(text: str) -> str:
    return _JSON_ESCAPES.sub(lambda match: json.loads(f'"{match[0]}"'), text)


def _unescape_newlines(text: str) -> str:
    """Any other backslash is the writer's own."""
    return text.replace("\\n", "\n")


@dataclass(frozen=True)
class Release:
    n_classes: int
    n_texts: int  # the columns after the label
    counts: dict[str, int]
    unescape: Callable[[str], str] = _unescape_newlines
    names_classes: bool = False
    sha256: str | None = None
    md5: str | None = None


RELEASES = {
    "yelp-full": Release(
        n_classes=5,
        n_texts=1,
        counts={TRAIN: 650_000, TEST: 50_000},
        unescape=_unescape_json,
        sha256="56006b0a17a370f1e366504b1f2c3e3754e4a3dda17d3e718a885c552869a559",
    ),
    "yahoo": Release(
        n_classes=10,
        n_texts=3,
        counts={TRAIN: 1_400_000, TEST: 60_000},
        names_classes=True,
        sha256="2d4277855faf8b35259009425fa8f7fe1888b5644b47165508942d000f4c96ae",
    ),
    "amazon": Release(
        n_classes=5,
        n_texts=2,
        counts={TRAIN: 3_000_000, TEST: 650_000},
        sha256="4af62eeee139d0142e0747340b68646d23483d9475c33ea0641ee9175b423443",
    ),
}


def read_zhang(name: str, copy: Copy) -> Iterator[pa.Table]:
    release, filename = RELEASES[name], f"{ZHANG_FOLDERS[name]}.tgz"
    copy = copy or {WHOLE: fetch(Archive(filename, f"{HOST}/{filename}", release.sha256, release.md5))}
    labels = _labels(name, copy)
    # One pass for each part, so that the order of rows does not depend on how the archive was packed.
    for part, published in release.counts.items():
        found = 0
        for place, lines in _files(name, copy, part):
            for batch in batches(_rows(lines, place, part, release, labels)):
                found += len(batch)
                yield batch
        if part == TRAIN and not found:
            raise UserError(
                f"{copy.get(WHOLE) or copy[TRAIN]} holds no rows of {ZHANG_FOLDERS[name]}/train.csv; "
                f"replace it with {HOST}/{filename}"
            )
        compare_count(f"{name}, {part}", found, published)


def _files(name: str, copy: Copy, role: str) -> Iterator[tuple[str, Iterator[str]]]:
    """The place and lines of the file, packed or not, if there is one."""
    if WHOLE not in copy:
        if role in copy:
            yield str(copy[role]), file_lines(copy[role])
        return
    pattern = rf"(?:^(?:\./)?|(?:^|/){ZHANG_FOLDERS[name]}/){re.escape(ZHANG_FILES[role])}"
    for index, (match, stream) in enumerate(members(copy[WHOLE], pattern)):
        if index:
            raise UserError(f"{copy[WHOLE]} holds {ZHANG_FILES[role]} twice; pack it again with one")
        place = f"{copy[WHOLE]}: {Path(match[0]).name}"
        yield place, decoded_lines(stream, place)


def _labels(name: str, copy: Copy) -> dict[str, str]:
    """Each class's name, by its number in the file."""
    release = RELEASES[name]
    names = numbers = [str(number + 1) for number in range(release.n_classes)]
    if release.names_classes:
        names = [line.strip() for _, lines in _files(name, copy, CLASSES) for line in lines if line.strip()]
        if not len(names) == len(set(names)) == len(numbers):
            log.warning("%s: no classes.txt names the %d classes, so they keep numbers", name, len(numbers))
            names = numbers
    return dict(zip(numbers, names, strict=True))


def _rows(
    lines: Iterator[str], place: str, part: str, release: Release, labels: dict[str, str]
) -> Iterator[Row]:
    reader = csv.reader(lines, strict=True)
    try:
        for number, (label, *texts) in enumerate(filter(None, reader), 1):
            if label not in labels or len(texts) != release.n_texts:
                shape = f"{release.n_texts + 1} columns that begin with a class from 1 to {len(labels)}"
                raise bad_line(place, reader.line_num, f"is not {shape}")
            text = "\n\n".join(release.unescape(text) for text in texts if text)
            yield {"id": f"{part}/{number}", "text": text, "label": labels[label], "part": part}
    except csv.Error as error:
        raise bad_line(place, reader.line_num, f"is not valid CSV ({error})") from None
