"""Split text into words and sentences by spaCy's rules, without spaCy, whose import takes seconds.

The rules are data, which a model folder holds: patterns for prefixes, suffixes and infixes, and exceptions.
They apply to one *chunk* at a time, which is a run of text between white space.
"""

import json
import re
import unicodedata
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from docstrata.text.cleaning import piece_starts

SPLITTER = "splitter.json"  # in a workspace and in a model folder
PATTERNS = ("prefix_search", "suffix_search", "infix_finditer", "token_match", "url_match")  # spaCy's names
LONGEST_PATTERN = 500_000  # French's list of hyphenated words takes seconds to compile, so they are split
REMEMBERED_CHUNKS = 300_000
WORD, PUNCTUATION, STOP = range(3)
_IS_SPACE = np.array([chr(point).isspace() for point in range(0x3002)])  # no later character is one


def rules_of(tokenizer: Any, sentencizer: Any) -> bytes:
    """Those of spaCy's two components, as JSON."""
    from spacy.attrs import ORTH

    compiled = {name: method.__self__ for name in PATTERNS if (method := getattr(tokenizer, name))}
    patterns = {name: [each.pattern, each.flags] for name, each in compiled.items()}
    rules = {
        "patterns": {name: each for name, each in patterns.items() if len(each[0]) <= LONGEST_PATTERN},
        "exceptions": {chunk: [word[ORTH] for word in words] for chunk, words in tokenizer.rules.items()},
        "stops": sorted(sentencizer.punct_chars),
    }
    return json.dumps(rules, sort_keys=True).encode()


class Splitter:
    def __init__(self, rules: bytes) -> None:
        self.rules, stored = rules, json.loads(rules)
        self._patterns, self._exceptions = stored["patterns"], stored["exceptions"]
        self._stops, self._longest_exception = (
            set(stored["stops"]),
            max(map(len, self._exceptions), default=0),
        )
        self._words = lru_cache(REMEMBERED_CHUNKS)(self._split_chunk)
        self._kinds = lru_cache(REMEMBERED_CHUNKS)(self._kind)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rules,)

    def split(self, text: str) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
        """The words, each one's start and end, and whether it is the first after a stop."""
        words = list(chain.from_iterable(map(self._words, text.split())))
        points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
        places = np.flatnonzero(~_IS_SPACE.take(points, mode="clip"))
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        starts = places[lengths.cumsum() - lengths]
        ends, kinds = starts + lengths, np.fromiter(map(self._kinds, words), np.int8, len(words))
        # Punctuation after a stop stays in its sentence, unless more than a plain space parts them.
        can_open, gaps = kinds == WORD, starts[1:] - ends[:-1]
        can_open[1:] |= (gaps > 1) | ((gaps == 1) & (points[ends[:-1]] != ord(" ")))
        stops_before, after_stop = (
            ((kinds == STOP).cumsum() - (kinds == STOP))[can_open],
            np.zeros(len(words), bool),
        )
        after_stop[can_open] = stops_before > np.concatenate([[0], stops_before[:-1]])
        after_stop[:1] = True
        return words, starts, ends, after_stop

    def _kind(self, word: str) -> int:
        if word in self._stops:
            return STOP
        return PUNCTUATION if all(unicodedata.category(each)[0] == "P" for each in word) else WORD

    def _split_chunk(self, chunk: str) -> tuple[str, ...]:
        pieces = (chunk[start:end] for start, end in pairwise([*piece_starts(chunk), len(chunk)]))
        return tuple(word for each in pieces for word in self._rejoined(self._peeled(each, self._exceptions)))

    def _peeled(self, rest: str, exceptions: dict[str, list[str]]) -> list[str]:
        """Prefixes and suffixes come off in pairs, until what is left is an exception or has none."""
        find = self._finders
        before: list[str] = []
        after: list[str] = []
        while rest and rest not in exceptions and not find["token_match"](rest):
            prefix = found[0] if (found := find["prefix_search"](rest)) else ""
            start = len(prefix)
            suffix = found[0] if (found := find["suffix_search"](rest[start:])) else ""
            if rest[start:] in exceptions:
                suffix = ""
            elif suffix and rest[: -len(suffix)] in exceptions:
                prefix = ""
            if not prefix and not suffix:
                break
            start, end = len(prefix), len(rest) - len(suffix)
            before, after, rest = [*before, rest[:start]], [rest[end:], *after], rest[start:end]
        return list(filter(None, [*before, *(exceptions.get(rest) or self._between_infixes(rest)), *after]))

    def _between_infixes(self, core: str) -> list[str]:
        find = self._finders
        edges = [edge for each in find["infix_finditer"](core) if each.start() for edge in each.span()]
        if not edges or find["token_match"](core) or find["url_match"](core):
            return [core]
        return [core[start:end] for start, end in pairwise([0, *edges, len(core)])]

    def _rejoined(self, words: list[str]) -> list[str]:
        """An exception inside a longer chunk was split with the rest, as is "e.g." in "x/e.g.:"."""
        spans = []
        for first in range(len(words) - 1):
            for end in range(first + 2, len(words) + 1):
                if len(joined := "".join(words[first:end])) > self._longest_exception:
                    break
                if joined in self._exceptions and self._peeled(joined, {}) == words[first:end]:
                    spans.append((first, end, joined))
        parts, taken = [[word] for word in words], set[int]()
        for first, end, joined in sorted(spans, key=lambda span: span[0] - span[1]):  # the longest first
            if taken.isdisjoint(range(first, end)):
                parts[first:end] = [self._exceptions[joined]] + [[]] * (end - first - 1)
            taken.update(range(first, end))
        return list(chain.from_iterable(parts))

    @cached_property
    def _finders(self) -> dict[str, Callable[[str], Any]]:
        def finder(name: str) -> Callable[[str], Any]:
            if name not in self._patterns:
                return lambda _: ()
            return getattr(re.compile(*self._patterns[name]), name.partition("_")[2])

        return {name: finder(name) for name in PATTERNS}


def stored_splitter(folder: Path) -> Splitter | None:
    """None after rules 1, for which spaCy itself splits the text."""
    rules = (folder / SPLITTER).read_bytes() if (folder / SPLITTER).exists() else b""
    return Splitter(rules) if rules else None
