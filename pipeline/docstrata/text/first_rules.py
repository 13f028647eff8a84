"""Read text by `tokenize.rules=1`, which exist only for the stored models that were trained with them.

They know no markup but line breaks, no lists and no unspaced scripts, and spaCy itself applies them.
"""

import re
from itertools import pairwise

import numpy as np

from docstrata.text.cleaning import blank_controls, piece_starts
from docstrata.text.spacy_rules import MOST_STORED_STRINGS, load_spacy
from docstrata.text.splitter import Words

_BREAK = re.compile(r"<br\s{0,3}/?>|</?p>|(?:\\r)?\\n", re.IGNORECASE)


def blank_breaks(text: str) -> str:
    """Return text of the same length, with a newline and spaces for each tag or escape that breaks a line."""

    def blank(match: re.Match[str]) -> str:
        if match[0].endswith("N"):  # only a small letter makes an escape
            return match[0]
        return "\n".ljust(len(match[0]))

    return blank_controls(_BREAK.sub(blank, text))


def split_with_spacy(text: str, language: str) -> Words:
    """Split text that `blank_breaks` has prepared."""
    tokenizer, sentencizer = load_spacy(language)
    if len(tokenizer.vocab.strings) > MOST_STORED_STRINGS:
        load_spacy.cache_clear()

    pieces = []
    for start, end in pairwise([*piece_starts(text), len(text)]):
        piece = sentencizer(tokenizer(text[start:end]))
        columns = piece.to_array(["IDX", "LENGTH", "IS_SPACE", "SENT_START"]).astype(np.int64).reshape(-1, 4)
        columns[:, 0] += start
        columns[:1, 3] = 0  # a cut is no sentence edge
        pieces.append(columns)
    offsets, lengths, is_space, opens_sentence = np.concatenate(pieces).T

    is_word = is_space == 0
    starts = offsets[is_word]
    ends = starts + lengths[is_word]
    words = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    sentence_numbers = np.cumsum(opens_sentence == 1)[is_word]
    return Words(words, starts, ends, np.diff(sentence_numbers, prepend=-1) > 0)
