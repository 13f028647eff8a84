"""Read Yelp Full, Yahoo Answers and Amazon Full, as Zhang, Zhao and LeCun (2015) released them."""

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
    """Decode only line breaks, since any other backslash is the writer's own."""
    return text.replace("\\n", "\n")


@dataclass(frozen=True)
class Release:
    """A release has this published layout and these sizes, against which a copy is checked."""

    n_classes: int
    n_texts: int  # the columns after the label
    counts: dict[str, int]  # the documents in each part
    sha256: str
    unescape: Callable[[str], str] = _unescape_newlines
    has_class_names: bool = False  # in classes.txt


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
        has_class_names=True,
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
    """Yield the training rows and then the test rows. An empty `copy` is downloaded first."""
    release = RELEASES[name]
    filename = f"{ZHANG_FOLDERS[name]}.tgz"
    if not copy:
        copy = {WHOLE: fetch(Archive(filename, f"{HOST}/{filename}", release.sha256))}
    labels = _labels(name, copy)
    # One pass for each part, so that the order of rows does not depend on how the archive was packed.
    for part, published in release.counts.items():
        found = 0
        for source, lines in _files(name, copy, part):
            for batch in batches(_rows(lines, source, part, release, labels)):
                found += len(batch)
                yield batch
        if part == TRAIN and not found:
            raise UserError(
                f"{copy.get(WHOLE) or copy[TRAIN]} holds no rows of {ZHANG_FOLDERS[name]}/train.csv; "
                f"replace it with {HOST}/{filename}"
            )
        compare_count(f"{name}, {part}", found, published)


def _files(name: str, copy: Copy, role: str) -> Iterator[tuple[str, Iterator[str]]]:
    """Yield the name and the lines of the file that has this role, packed or not, if there is one."""
    if WHOLE not in copy:
        if role in copy:
            yield str(copy[role]), file_lines(copy[role])
        return
    # The file is at the top of the archive, or in the release's folder at any depth.
    pattern = rf"(?:^(?:\./)?|(?:^|/){ZHANG_FOLDERS[name]}/){re.escape(ZHANG_FILES[role])}"
    for index, (match, stream) in enumerate(members(copy[WHOLE], pattern)):
        if index > 0:
            raise UserError(f"{copy[WHOLE]} holds {ZHANG_FILES[role]} twice; pack it again with one")
        source = f"{copy[WHOLE]}: {Path(match[0]).name}"
        yield source, decoded_lines(stream, source)


def _labels(name: str, copy: Copy) -> dict[str, str]:
    """Map each class's number in the file to its label."""
    release = RELEASES[name]
    numbers = [str(number) for number in range(1, release.n_classes + 1)]
    if release.has_class_names:
        class_names: list[str] = []
        for _, lines in _files(name, copy, CLASSES):
            class_names.extend(line.strip() for line in lines if line.strip())
        if len(class_names) == len(set(class_names)) == len(numbers):
            return dict(zip(numbers, class_names, strict=True))
        log.warning("%s: no classes.txt names the %d classes, so they keep numbers", name, len(numbers))
    return {number: number for number in numbers}


def _rows(
    lines: Iterator[str], source: str, part: str, release: Release, labels: dict[str, str]
) -> Iterator[Row]:
    reader = csv.reader(lines, strict=True)
    records = (record for record in reader if record)
    try:
        for number, (label, *texts) in enumerate(records, 1):
            if label not in labels or len(texts) != release.n_texts:
                shape = f"{release.n_texts + 1} columns that begin with a class from 1 to {len(labels)}"
                raise bad_line(source, reader.line_num, f"is not {shape}")
            text = "\n\n".join(release.unescape(column) for column in texts if column)
            yield {"id": f"{part}/{number}", "text": text, "label": labels[label], "part": part}
    except csv.Error as error:
        raise bad_line(source, reader.line_num, f"is not valid CSV ({error})") from None
