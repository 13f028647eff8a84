"""Words, sentences and paragraphs, with their offsets in the original text."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from docstrata.system.errors import UserError
from docstrata.system.schemas import TOKENS
from docstrata.text.cleaning import blank_markup, piece_starts

# A tokenizer's string store grows with every new word, so a long stream starts afresh now and then.
_MOST_STORED_STRINGS = 500_000
# spaCy leaves "fun!The" as one word, and text whose line breaks were stripped is full of those.
_JOINING_MARK = r"(?<=[\w!?])[!?](?=[!?]*[^\W\d_])"


@cache
def load_spacy(language: str) -> tuple[Any, Any]:
    """spaCy's rule-based tokenizer and sentence splitter, which need no download."""
    import spacy
    from spacy import attrs

    try:
        pipeline = spacy.blank(language)
    except ImportError as error:
        reason = " ".join(str(error).split())
        raise UserError(f"spaCy cannot tokenize the language {language!r}: {reason}") from None
    if getattr(pipeline.tokenizer, "infix_finditer", None):
        infixes = spacy.util.compile_infix_regex([*pipeline.Defaults.infixes, _JOINING_MARK])
        pipeline.tokenizer.infix_finditer = infixes.finditer
    # For speed: cache every spelling, not the first 10,000, and compute no attribute that goes unread.
    pipeline.tokenizer.max_cache_size = _MOST_STORED_STRINGS
    getters = pipeline.vocab.lex_attr_getters
    needed = (attrs.IS_SPACE, attrs.IS_PUNCT, attrs.LANG, attrs.NORM)
    pipeline.vocab.lex_attr_getters = {attribute: getters[attribute] for attribute in needed}
    return pipeline.tokenizer, pipeline.add_pipe("sentencizer")


def tokenize(texts: Iterable[str], language: str = "en", sentence_per_line: bool = False) -> pa.Table:
    """One row of TOKENS for each text. Case and punctuation are kept; white space is no token."""
    if len(load_spacy(language)[0].vocab.strings) > _MOST_STORED_STRINGS:
        load_spacy.cache_clear()
    rows = [_tokenize_one(text, language, sentence_per_line) for text in texts]
    return pa.table([[row[column] for row in rows] for column in range(len(TOKENS))], schema=TOKENS)


def _tokenize_one(text: str, language: str, sentence_per_line: bool) -> tuple[Any, ...]:
    tokenizer, sentencizer = load_spacy(language)
    text = blank_markup(text)
    pieces = []
    for start, end in pairwise([*piece_starts(text), len(text)]):
        piece = sentencizer(tokenizer(text[start:end]))
        columns = piece.to_array(["IDX", "LENGTH", "IS_SPACE", "SENT_START"]).astype(np.int64).reshape(-1, 4)
        columns[:, 0] += start
        columns[:1, 3] = 0  # a cut is no sentence edge
        pieces.append(columns)
    offset, length, is_space, opens_sentence = np.concatenate(pieces).T
    is_word = is_space == 0
    starts, ends = offset[is_word].astype(np.int32), (offset + length)[is_word].astype(np.int32)

    def changes(running_count: np.ndarray) -> np.ndarray:
        return np.diff(running_count, prepend=-2)

    newlines = np.flatnonzero(np.frombuffer(text.encode("utf-32-le"), np.uint32) == ord("\n"))
    newlines_before = changes(np.searchsorted(newlines, starts))
    after_stop = changes(np.cumsum(opens_sentence == 1)[is_word]) > 0
    if sentence_per_line:
        paragraph, sentence = newlines_before > 1, newlines_before > 0
    else:
        # One newline inside a sentence is a wrapped line; after a full stop it opens a paragraph.
        paragraph = (newlines_before > 1) | (after_stop & (newlines_before > 0))
        sentence = after_stop | paragraph
    words = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    sentence_starts = np.flatnonzero(sentence).astype(np.int32)
    paragraph_starts = np.flatnonzero(paragraph).astype(np.int32)
    return words, starts, ends, sentence_starts, paragraph_starts
