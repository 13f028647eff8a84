"""Read the Media Frames Corpus's articles on immigration (Card et al., 2015)."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from docstrata.corpus.datasets.copies import WHOLE, Copy
from docstrata.corpus.datasets.rows import ROUGHLY, Row, batches, compare_count
from docstrata.corpus.tables import limits
from docstrata.corpus.tables.streams import open_bytes
from docstrata.system.errors import UserError

PUBLISHED_ARTICLES = 4_200
# In the order of their codes, from 1.
FRAMES = (
    "economic",
    "capacity and resources",
    "morality",
    "fairness and equality",
    "legality",
    "policy",
    "crime and punishment",
    "security and defense",
    "health and safety",
    "quality of life",
    "cultural identity",
    "public sentiment",
    "political",
    "external regulation",
    "other",
)
_IRRELEVANT = "irrelevant"
# A code that ends in .2 marks the whole article's frame; the others mark its headline or a passage.
_PRIMARY = {f"{number}.2": frame for number, frame in enumerate((*FRAMES, _IRRELEVANT), 1)}
# Annotators marked the primary frame on this word, which is no part of the article.
_OPENING = re.compile(r"\A\s*+.*\n\s*+PRIMARY[ \t\r]*\n\s*")

log = logging.getLogger(__name__)


def read_media_frames(copy: Copy) -> Iterator[pa.Table]:
    """Label each relevant article with its primary frame, or leave it unlabelled if the annotators tie."""
    path = copy[WHOLE]
    rows: list[Row] = []
    n_irrelevant = 0
    for name, article in sorted(_load(path).items()):
        try:
            frame = _primary_frame(article)
            if frame == _IRRELEVANT:
                n_irrelevant += 1
                continue
            text = _OPENING.sub("", article["text"])
        except (AttributeError, KeyError, TypeError):
            raise UserError(
                f"{path}: the article {name!r} lacks its text or annotations.framing; build the file again"
            ) from None
        rows.append({"id": name, "text": text, "label": frame})

    n_unlabelled = sum(row["label"] is None for row in rows)
    if n_irrelevant:
        log.warning("mfc: articles left out as irrelevant: %d", n_irrelevant)
    if n_unlabelled:
        log.warning("mfc: articles left unlabelled, since no primary frame leads the vote: %d", n_unlabelled)
    compare_count("mfc", len(rows) - n_unlabelled, PUBLISHED_ARTICLES, ROUGHLY)
    yield from batches(iter(rows))


def _load(path: Path) -> dict[str, Any]:
    with open_bytes(path, str(path)) as stream:
        content = stream.read(limits.JSON_ARRAY_CHARACTERS + 1)
    limits.require_within(len(content), limits.JSON_ARRAY_CHARACTERS, "bytes", str(path), "check the file")
    try:
        articles = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error}); build the file again") from None
    if not isinstance(articles, dict):
        raise UserError(f"{path} does not map ids to articles; give the corpus's immigration.json")
    return articles


def _primary_frame(article: dict[str, Any]) -> str | None:
    """Return the frame that most annotators chose, or None for a tie."""
    if article.get("irrelevant"):
        return _IRRELEVANT
    votes: Counter[str] = Counter()
    for spans in article["annotations"]["framing"].values():
        # An annotator who marked a frame twice still has one vote for it.
        codes = {str(span["code"]) for span in spans}
        votes.update(_PRIMARY[code] for code in codes if code in _PRIMARY)
    most_votes = max(votes.values(), default=0)
    leaders = [frame for frame, count in votes.items() if count == most_votes]
    if len(leaders) != 1:
        return None
    return leaders[0]
