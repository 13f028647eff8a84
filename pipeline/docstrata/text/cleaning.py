"""Prepare text for spaCy without moving a character, so that offsets stay true to the original."""

import re

# Markup and escapes that stand for a line break.
_BREAK = re.compile(r"<br\s{0,3}/?>|</?p>|(?:\\r)?\\n", re.IGNORECASE)
# Control characters, zero-width spaces and lone surrogates.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff\ud800-\udfff]")
_LINE_END = re.compile("\r\n|[\r\x0b\x0c\x85\u2028]")
# spaCy's affix rules take quadratic time in the length of a run of symbols or letters.
_LONG_RUN = re.compile(r"(?:[^\w\s]|_){16}(?=\S)|\S{200}(?=\S)")
_LONGEST_PIECE = 100_000


def blank_markup(text: str) -> str:
    """The same length of text, with every kind of line break as one newline among spaces."""

    def newline(match: re.Match[str]) -> str:
        return "\n".ljust(len(match[0]))

    text = _BREAK.sub(lambda match: match[0] if match[0].endswith("N") else newline(match), text)
    return _INVISIBLE.sub(" ", _LINE_END.sub(newline, text)).replace("\u2029", "\n")


def piece_starts(text: str) -> list[int]:
    """Offsets at which to cut the text so that spaCy reads each piece in linear time."""
    cuts = {0, *(match.end() for match in _LONG_RUN.finditer(text))}
    for limit in range(_LONGEST_PIECE, len(text), _LONGEST_PIECE):
        space = text.rfind(" ", limit - _LONGEST_PIECE, limit)
        cuts.add(space + 1 if space >= 0 else limit)
    return sorted(cuts)
