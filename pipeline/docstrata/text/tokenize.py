"""Words, sentences and paragraphs, with their offsets in the original text."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from docstrata.system.errors import UserError
from docstrata.system.schemas import TOKENS
from docstrata.text.cleaning import LATEST_RULES, plain_text
from docstrata.text.first_rules import blank_breaks, split_with_spacy
from docstrata.text.lists import list_openings
from docstrata.text.scripts import script_openings, space_out
from docstrata.text.spacy_rules import splitter_for
from docstrata.text.splitter import Splitter, Words

Row = tuple[Any, ...]  # a value for each column of TOKENS


def tokenize(
    texts: Iterable[str],
    language: str = "en",
    sentence_per_line: bool = False,
    rules: int = LATEST_RULES,
    splitter: Splitter | None = None,
) -> pa.Table:
    """Return one row of TOKENS for each text. Case and punctuation are kept; white space is no token.

    A word is `text[start:end]`, except that from rules 2 entities are decoded and accents composed.
    `splitter` is a model's own, which stands in for that of its language.
    """
    if rules == 1:
        rows = [_tokenize_by_first_rules(text, language, sentence_per_line) for text in texts]
    elif rules == LATEST_RULES:
        splitter = splitter or splitter_for(language)
        rows = [_tokenize_text(text, splitter, sentence_per_line) for text in texts]
    else:
        raise UserError(f"this version has no tokenizer rules {rules!r}; upgrade docstrata")
    return pa.table([[row[column] for row in rows] for column in range(len(TOKENS))], schema=TOKENS)


def tokenize_column(documents: pa.Table, **settings: Any) -> pa.Table:
    """Tokenize a table's `text` column, in which a missing value is an empty text."""
    return tokenize((text or "" for text in documents["text"].to_pylist()), **settings)


def _tokenize_text(source: str, splitter: Splitter, sentence_per_line: bool) -> Row:
    plain, source_offsets = plain_text(source)
    text, plain_offsets = space_out(plain)
    openings = np.searchsorted(plain_offsets, [*list_openings(plain), *script_openings(plain)]).tolist()
    split = splitter.split(text)
    words = split.words
    if not unicodedata.is_normalized("NFC", text):
        words = [unicodedata.normalize("NFC", word) for word in words]
    offsets = source_offsets[plain_offsets].astype(np.int32)
    sentences, paragraphs = _sentences_and_paragraphs(text, split, openings, sentence_per_line)
    return words, offsets[split.starts], offsets[split.ends], sentences, paragraphs


def _tokenize_by_first_rules(source: str, language: str, sentence_per_line: bool) -> Row:
    text = blank_breaks(source)
    split = split_with_spacy(text, language)
    sentences, paragraphs = _sentences_and_paragraphs(text, split, [], sentence_per_line)
    return split.words, split.starts.astype(np.int32), split.ends.astype(np.int32), sentences, paragraphs


def _sentences_and_paragraphs(
    text: str, split: Words, openings: list[list[int]], sentence_per_line: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first word of each. `openings` are the spans of bullets and brackets that open sentences."""
    newlines = np.flatnonzero(np.frombuffer(text.encode("utf-32-le"), np.uint32) == ord("\n"))
    line_numbers = np.searchsorted(newlines, split.starts)
    # The first word counts as following a blank line.
    newlines_before = line_numbers - np.concatenate([[-2], line_numbers[:-1]])
    opens_paragraph = newlines_before > 1
    if sentence_per_line:
        opens_sentence = newlines_before > 0
    else:
        # One newline inside a sentence is a wrapped line; after a full stop it opens a paragraph.
        opens_paragraph |= split.after_stop & (newlines_before > 0)
        opens_sentence = split.after_stop | opens_paragraph
        # A sentence opens at its bullet or bracket, and the stop of "1." does not end it.
        spans = np.searchsorted(split.starts, openings).reshape(-1, 2).tolist()
        for first, last in spans:
            opens_sentence[first + 1 : last + 1] = opens_paragraph[first + 1 : last + 1]
        opens_sentence[[first for first, _ in spans if first < len(split.starts)]] = True
    return np.flatnonzero(opens_sentence).astype(np.int32), np.flatnonzero(opens_paragraph).astype(np.int32)
