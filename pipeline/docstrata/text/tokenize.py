"""Words, sentences and paragraphs, with their offsets in the original text."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from docstrata.system.errors import UserError
from docstrata.system.schemas import TOKENS
from docstrata.text.cleaning import LATEST_RULES, blank_markup, piece_starts, plain_text
from docstrata.text.language_codes import MIXED, is_known_language, spacy_languages
from docstrata.text.lists import list_openings
from docstrata.text.scripts import script_openings, space_out
from docstrata.text.splitter import Splitter, rules_of

# A tokenizer's string store grows with every new word, so a long stream starts afresh now and then.
_MOST_STORED_STRINGS = 500_000
# spaCy leaves "fun!The" as one word, and text whose line breaks were stripped is full of those.
_JOINING_MARK = r"(?<=[\w!?])[!?](?=[!?]*[^\W\d_])"
# spaCy's own tokenizers for these need another package, or cut Latin words into letters.
_WITHOUT_RULES = {"ja", "ko", "th", "vi", "zh"}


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


@cache
def splitter_for(language: str) -> Splitter:
    """For rules 2, which give the shared rules to a language that spaCy has none for."""
    is_shared = is_known_language(language) and language not in spacy_languages() - _WITHOUT_RULES
    return Splitter(rules_of(*load_spacy(MIXED if is_shared else language)))


def tokenize(
    texts: Iterable[str],
    language: str = "en",
    sentence_per_line: bool = False,
    rules: int = LATEST_RULES,
    splitter: Splitter | None = None,
) -> pa.Table:
    """One row of TOKENS for each text. Case and punctuation are kept; white space is no token.

    A word is `text[start:end]`, except that from rules 2 entities are decoded and accents composed.
    `splitter` is a model's own, which stands in for that of its language.
    """
    if rules not in range(1, LATEST_RULES + 1):
        raise UserError(f"this version has no tokenizer rules {rules!r}; upgrade docstrata")
    if rules == 1 and len(load_spacy(language)[0].vocab.strings) > _MOST_STORED_STRINGS:
        load_spacy.cache_clear()
    split = partial(_read_with_spacy, language) if rules == 1 else (splitter or splitter_for(language)).split
    rows = [_tokenize_one(text, split, sentence_per_line, rules) for text in texts]
    return pa.table([[row[column] for row in rows] for column in range(len(TOKENS))], schema=TOKENS)


def tokenize_column(documents: pa.Table, **settings: Any) -> pa.Table:
    """`tokenize` for a table's `text` column, in which a missing value is an empty text."""
    return tokenize((text or "" for text in documents["text"].to_pylist()), **settings)


def _tokenize_one(
    source: str, split: Callable[[str], Any], sentence_per_line: bool, rules: int
) -> tuple[Any, ...]:
    if rules == 1:
        text, origins, openings = blank_markup(source, rules), np.arange(len(source) + 1), []
    else:
        plain, origins = plain_text(source)
        text, moved = space_out(plain)
        openings = np.searchsorted(moved, [*list_openings(plain), *script_openings(plain)]).tolist()
        origins = origins[moved]
    words, starts, ends, after_stop = split(text)
    newlines = np.flatnonzero(np.frombuffer(text.encode("utf-32-le"), np.uint32) == ord("\n"))
    newlines_before = _changes(np.searchsorted(newlines, starts))
    if sentence_per_line:
        paragraph, sentence = newlines_before > 1, newlines_before > 0
    else:
        # One newline inside a sentence is a wrapped line; after a full stop it opens a paragraph.
        paragraph = (newlines_before > 1) | (after_stop & (newlines_before > 0))
        sentence = after_stop | paragraph
        # A sentence opens at its bullet or bracket, and the stop of "1." does not end it.
        spans = np.searchsorted(starts, openings).reshape(-1, 2).tolist()
        for first, last in spans:
            sentence[first + 1 : last + 1] = paragraph[first + 1 : last + 1]
        sentence[[first for first, _ in spans if first < len(starts)]] = True
    if rules > 1 and not unicodedata.is_normalized("NFC", text):
        words = [unicodedata.normalize("NFC", word) for word in words]
    indices = origins[starts], origins[ends], np.flatnonzero(sentence), np.flatnonzero(paragraph)
    return words, *(column.astype(np.int32) for column in indices)


def _read_with_spacy(language: str, text: str) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """As `Splitter.split`, for rules 1."""
    tokenizer, sentencizer = load_spacy(language)
    pieces = []
    for start, end in pairwise([*piece_starts(text), len(text)]):
        piece = sentencizer(tokenizer(text[start:end]))
        columns = piece.to_array(["IDX", "LENGTH", "IS_SPACE", "SENT_START"]).astype(np.int64).reshape(-1, 4)
        columns[:, 0] += start
        columns[:1, 3] = 0  # a cut is no sentence edge
        pieces.append(columns)
    offset, length, is_space, opens_sentence = np.concatenate(pieces).T
    is_word = is_space == 0
    starts, ends = offset[is_word], (offset + length)[is_word]
    words = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    return words, starts, ends, _changes(np.cumsum(opens_sentence == 1)[is_word]) > 0


def _changes(running_count: np.ndarray) -> np.ndarray:
    return running_count - np.concatenate([[-2], running_count[:-1]])
