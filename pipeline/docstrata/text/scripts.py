"""Words and sentences in the scripts that spaCy's rules cannot split."""

import re
from itertools import pairwise

import numpy as np
import regex

# A quick test that spares most text in the Latin script the patterns below.
_OTHER_SCRIPT = re.compile("[^\x00-\u02ff\u1e00-\u1eff\u2000-\u2dff]")
_STOP = r"[[\p{Sentence_Terminal}។៕།༎\u037e]--[\x00-\x7f]]"
_TOKEN = regex.compile(
    "|".join(
        [
            r"[\p{Han}\p{Hiragana}][\p{M}ー]*",
            r"\p{Katakana}[\p{Katakana}\p{M}ーｰﾞﾟ]*",
            # A consonant with its marks, and the vowels that are written before and after it.
            r"[เ-ไເ-ໄ]?[[\p{Thai}\p{Lao}]&&\p{L}]\p{M}*[ะาำະາຳ]?",
            # The two signs stack the next consonant under this one.
            r"[[\p{Khmer}\p{Myanmar}]&&\p{L}](?:[\u17d2\u1039]\p{L}|\p{M})*",
            r"[\p{Tibetan}&&[\p{L}\p{M}]]+་?",
            rf"(?!(?<=\d)．\d)(?:{_STOP}|[[\u3000-\u303f\u30fb\uff00-\uffef၊]&&\p{{P}}])",
            # spaCy parts a full stop only from the letters that it knows.
            r"(?<=[[\p{L}\p{M}]--[\p{Latin}\p{Cyrillic}\p{Greek}]])\.+(?![\p{L}\d.])",
            r"(?<=\p{Hangul})\.+(?=\p{Hangul})",
        ]
    ),
    regex.VERSION1,
)
_OPENING = regex.compile(
    # Armenian is often typed with a colon for its stop. Thai and Lao have only a space, which ends
    # phrases too, so a sentence must be of some length.
    rf"(?:(?!(?<=\d)．\d){_STOP}|(?<=\p{{Armenian}}):(?=\s)|(?<=[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}])[!?])"
    rf"(?:{_STOP}|[\s!?\p{{Pe}}\p{{Pf}}])*+(?P<brackets>[\p{{Ps}}\p{{Pi}}]*+)(?P<word>\w)?"
    r"|\s(?<=[\p{Thai}\p{Lao}]{30}\s)\s*+(?P<brackets>)(?P<word>[\p{Thai}\p{Lao}])?",
    regex.VERSION1,
)


def space_out(text: str) -> tuple[str, np.ndarray]:
    """Put spaces around these scripts' tokens. Also return each character's old offset, and the end's."""
    origins = np.arange(len(text) + 1)
    if text.isascii() or not _OTHER_SCRIPT.search(text):
        return text, origins
    edges = {edge for match in _TOKEN.finditer(text) for edge in match.span() if 0 < edge < len(text)}
    cuts = sorted(edge for edge in edges if not (text[edge - 1].isspace() or text[edge].isspace()))
    pieces = [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
    return " ".join(pieces), np.insert(origins, cuts, cuts)


def script_openings(text: str) -> list[tuple[int, int]]:
    """Find each sentence that follows a stop of these scripts, and return the span of its brackets."""
    if text.isascii() or not _OTHER_SCRIPT.search(text):
        return []
    return [match.span("brackets") for match in _OPENING.finditer(text) if match["word"]]
