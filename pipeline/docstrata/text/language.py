"""Tell the language of a text, and of a table of texts, with py3langid."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import regex

from docstrata.text.cleaning import plain_text
from docstrata.text.language_codes import MIXED, is_known_language, language_name

__all__ = [
    "MIXED",
    "Languages",
    "detect",
    "identify",
    "is_known_language",
    "language_name",
]

_OPENING_CHARACTERS, _PROSE_CHARACTERS = 4000, 500
# In UTF-8, so that a few characters of Chinese weigh as much as a few words of English.
_FEWEST_BYTES, _FEWEST_POOLED_BYTES = 20, 10
_LEAST_CONFIDENCE = 0.7
_SHORT_CHARACTERS = 80  # a longer text that cannot be told is no prose, so pooling would not help
_CHANCE_SHARE = 0.2  # up to this share of made-up words passes for some language
_MIXED_SHARE = 0.095  # a tenth, less a little for the texts that go untold

# The identifier's codes that spaCy or ISO 639-1 spells otherwise, and dialects that share a spelling.
_RESPELT = {"no": "nb", "ku": "kmr", "kik": "ki", "gug": "gn", "fuv": "ff", "uzs": "uz", "hbo": "he"}
_RESPELT |= {"ary": "ar", "arz": "ar", "wuu": "zh", "yue": "zh", "pcm": "en"}
_NO_LANGUAGE = "zxx"
# The identifier wavers within each of these groups.
_RELATIVES = "da nb nn, id ms, hr bs sr, es gl an ext, cs sk, nl af, it vec lij, ca oc, el grc, lv ltg, zu xh"
_FAMILIES = {code: family for family in _RELATIVES.split(",") for code in family.split()}

_LATIN = regex.compile(r"\p{Latin}")
_MAIL_HEADERS = re.compile(r"\A\s*+(?:[A-Z][\w-]*+: .*+\n(?:[ \t]++\S.*+\n)*+){2,}+(?=\r?\n\s*+\S)")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# A word of prose has only punctuation around it, unlike a path, an address or a name in a program.
_WORD = regex.compile(
    rf"[{_UNSPACED}ー，。、]++|(?<!\S)[\p{{Ps}}\p{{Pi}}\"'¿¡*]*+"
    r"\K(?:\p{Lu}++|\p{Lu}?[\p{Ll}\p{Lo}\p{M}\u200c\u200d]++)(?:['’-][\p{L}\p{M}]++)*+(?=\p{P}*+(?!\S))"
)


@dataclass(frozen=True)
class Languages:
    code: str  # the table's language: "xx" if it is mixed, and "en" if nothing can be told
    counts: dict[str, int]  # the texts that could be told, commonest language first


def identify(text: str) -> str | None:
    """The language of the text's opening; None if that is too short, or too unlike prose, to tell."""
    return _language(_prose(text))


def detect(texts: Sequence[str]) -> Languages:
    """Give it a sample of a few hundred texts. Close relatives count as the commonest of them."""
    told = [(prose, _language(prose)) for prose in map(_prose, texts) if prose]
    votes = Counter(code for _, code in told if code)
    counts = dict(_merge_relatives(votes).most_common())
    untold = [prose for prose, code in told if not code and len(prose) <= _SHORT_CHARACTERS]
    if len(untold) > votes.total():  # the few that were told may not speak for the table
        for pool in _pools(untold):
            if code := _language(" ".join(dict.fromkeys(pool)), _FEWEST_POOLED_BYTES):
                votes[code] += len(pool)
    if votes.total() <= _CHANCE_SHARE * len(told):
        foreign = sum(not _LATIN.search(prose) for prose, _ in told)
        return Languages(MIXED if foreign > len(told) / 2 else "en", counts)
    [(code, n_votes)] = _merge_relatives(votes).most_common(1)
    return Languages(MIXED if 1 - n_votes / votes.total() >= _MIXED_SHARE else code, counts)


def _prose(text: str) -> str:
    opening = plain_text(_MAIL_HEADERS.sub("", text[:_OPENING_CHARACTERS]))[0]
    # Each word once, so that the headings of a table or a log do not outweigh the sentences.
    return " ".join(dict.fromkeys(_WORD.findall(opening)))[:_PROSE_CHARACTERS].lower()


def _language(prose: str, fewest_bytes: int = _FEWEST_BYTES) -> str | None:
    if len(prose.encode()) < fewest_bytes:
        return None
    ranked = [(_RESPELT.get(code, code), chance) for code, chance in _identifier().rank(prose)[:8]]
    if (best := ranked[0][0]) == "la" and len(prose) < _PROSE_CHARACTERS / 2:  # likelier terms of science
        return None
    confidence = sum(chance for code, chance in ranked if _family(code) == _family(best))
    return best if confidence >= _LEAST_CONFIDENCE and best != _NO_LANGUAGE else None


def _pools(texts: list[str]) -> Iterator[list[str]]:
    """Even shares of short texts, each of about the length that is read of a long one."""
    n_pools = max(sum(map(len, set(texts))) // _PROSE_CHARACTERS, 1)
    return (texts[first::n_pools] for first in range(n_pools))


def _family(code: str) -> str:
    return _FAMILIES.get(code, code)


def _merge_relatives(votes: Counter[str]) -> Counter[str]:
    leaders: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for code, count in votes.most_common():
        merged[leaders.setdefault(_family(code), code)] += count
    return merged


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
