"""Prepare text for spaCy in ways that keep offsets true to the original."""

import re

import numpy as np
import regex

from docstrata.text.markup import blank_escapes, blank_tags, decode_entities

# A stored model is always read by the rules that it was trained with, so a change needs a new number.
LATEST_RULES = 2
# The only markup and escapes that rules 1 know: those that stand for a line break.
_BREAK = re.compile(r"<br\s{0,3}/?>|</?p>|(?:\\r)?\\n", re.IGNORECASE)
# Control characters, zero-width spaces and lone surrogates.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff\ud800-\udfff]")
_LINE_END = re.compile("\r\n|[\r\x0b\x0c\x85\u2028]")
# spaCy's affix rules take quadratic time in the length of a run of symbols or letters.
_LONG_RUN = re.compile(r"(?:[^\w\s]|_){16}(?=\S)|\S{200}(?=\S)")
_LONGEST_PIECE = 100_000
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
# Unicode counts a few marks of ordinary print among the pictographs.
_EMOJI = regex.compile(r"(?![©®™‼⁉])[\p{Extended_Pictographic}\p{Regional_Indicator}]")


def blank_markup(text: str, rules: int = LATEST_RULES) -> str:
    """The same length of text, with line breaks as newlines among spaces, and no markup."""
    if rules == 1:
        return _blank_controls(
            _BREAK.sub(lambda match: match[0] if match[0][-1] == "N" else _newline(match), text)
        )
    plain, origins = plain_text(text)
    if len(plain) == len(text):
        return plain
    return "".join(map(str.ljust, plain, np.diff(origins).tolist()))


def has_words(text: str, rules: int = LATEST_RULES) -> bool:
    """Say whether the text holds a letter, a digit or an emoji, apart from markup."""
    if text[:1].isalnum():
        return True
    plain = blank_markup(text, rules)
    return bool(_LETTER_OR_DIGIT.search(plain) or _EMOJI.search(plain))


def plain_text(text: str) -> tuple[str, np.ndarray]:
    """The text as a reader sees it, and [its length + 1]: the offset in `text` of each character."""
    plain, origins = decode_entities(blank_escapes(blank_tags(text)))
    return _blank_controls(plain), origins


def _newline(match: re.Match[str]) -> str:
    return "\n".ljust(len(match[0]))


def _blank_controls(text: str) -> str:
    return _INVISIBLE.sub(" ", _LINE_END.sub(_newline, text)).replace("\u2029", "\n")


def piece_starts(text: str) -> list[int]:
    """Offsets at which to cut the text so that spaCy reads each piece in linear time."""
    cuts = {0, *(match.end() for match in _LONG_RUN.finditer(text))}
    for limit in range(_LONGEST_PIECE, len(text), _LONGEST_PIECE):
        space = text.rfind(" ", limit - _LONGEST_PIECE, limit)
        cuts.add(space + 1 if space >= 0 else limit)
    return sorted(cuts)
