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
from typing import Any, NamedTuple

import numpy as np

from docstrata.text.cleaning import piece_starts

SPLITTER = "splitter.json"  # in a workspace and in a model folder
PATTERNS = ("prefix_search", "suffix_search", "infix_finditer", "token_match", "url_match")  # spaCy's names
REMEMBERED_CHUNKS = 300_000
WORD, PUNCTUATION, STOP = range(3)
_IS_SPACE = np.array([chr(point).isspace() for point in range(0x3002)])  # no later character is one


class Words(NamedTuple):
    """These are a text's tokens, with an entry for each in every array."""

    words: list[str]
    starts: np.ndarray
    ends: np.ndarray
    after_stop: np.ndarray  # true for the first token, and for the first after each stop


class Splitter:
    """It applies one language's rules, which `spacy_rules` wrote as JSON."""

    def __init__(self, rules: bytes) -> None:
        self.rules = rules
        stored = json.loads(rules)
        self._patterns = stored["patterns"]
        self._exceptions = stored["exceptions"]
        self._stops = set(stored["stops"])
        self._longest_exception = max(map(len, self._exceptions), default=0)
        self._cached_words = lru_cache(REMEMBERED_CHUNKS)(self._split_chunk)
        self._cached_kind = lru_cache(REMEMBERED_CHUNKS)(self._kind)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rules,)

    def split(self, text: str) -> Words:
        """Find the words, their offsets, and where stops end sentences."""
        words = list(chain.from_iterable(map(self._cached_words, text.split())))
        code_points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
        visible_offsets = np.flatnonzero(~_IS_SPACE.take(code_points, mode="clip"))
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        starts = visible_offsets[lengths.cumsum() - lengths]
        ends = starts + lengths

        # Punctuation after a stop stays in its sentence, unless more than a plain space parts them.
        kinds = np.fromiter(map(self._cached_kind, words), np.int8, len(words))
        gaps = starts[1:] - ends[:-1]
        can_open = kinds == WORD
        can_open[1:] |= (gaps > 1) | ((gaps == 1) & (code_points[ends[:-1]] != ord(" ")))

        is_stop = kinds == STOP
        stops_before = (is_stop.cumsum() - is_stop)[can_open]
        after_stop = np.zeros(len(words), bool)
        after_stop[can_open] = stops_before > np.concatenate([[0], stops_before[:-1]])
        after_stop[:1] = True
        return Words(words, starts, ends, after_stop)

    def _kind(self, word: str) -> int:
        if word in self._stops:
            return STOP
        if all(unicodedata.category(character)[0] == "P" for character in word):
            return PUNCTUATION
        return WORD

    def _split_chunk(self, chunk: str) -> tuple[str, ...]:
        words = []
        for start, end in pairwise([*piece_starts(chunk), len(chunk)]):
            words += self._restore_exceptions(self._split_affixes(chunk[start:end], self._exceptions))
        return tuple(words)

    def _split_affixes(self, rest: str, exceptions: dict[str, list[str]]) -> list[str]:
        """Take prefixes and suffixes off in pairs, until what is left is an exception or has none."""
        prefixes = []
        suffixes = []
        while rest and rest not in exceptions and not self._finders["token_match"](rest):
            prefix = self._find_affix("prefix_search", rest)
            without_prefix = rest[len(prefix) :]
            suffix = self._find_affix("suffix_search", without_prefix)
            if without_prefix in exceptions:
                suffix = ""
            elif suffix and rest[: -len(suffix)] in exceptions:
                prefix = ""
            if not prefix and not suffix:
                break
            end = len(rest) - len(suffix)
            prefixes.append(rest[: len(prefix)])
            suffixes.append(rest[end:])
            rest = rest[len(prefix) : end]
        middle = exceptions.get(rest) or self._split_infixes(rest)
        return [word for word in (*prefixes, *middle, *reversed(suffixes)) if word]

    def _find_affix(self, pattern: str, text: str) -> str:
        match = self._finders[pattern](text)
        return match[0] if match else ""

    def _split_infixes(self, core: str) -> list[str]:
        find = self._finders
        edges = [edge for match in find["infix_finditer"](core) if match.start() for edge in match.span()]
        if not edges or find["token_match"](core) or find["url_match"](core):
            return [core]
        return [core[start:end] for start, end in pairwise([0, *edges, len(core)])]

    def _restore_exceptions(self, words: list[str]) -> list[str]:
        """Mend an exception that was split with the rest of a longer chunk, as "e.g." is in "x/e.g.:"."""
        spans = []
        for first in range(len(words) - 1):
            for end in range(first + 2, len(words) + 1):
                joined = "".join(words[first:end])
                if len(joined) > self._longest_exception:
                    break
                if joined in self._exceptions and self._split_affixes(joined, {}) == words[first:end]:
                    spans.append((first, end, joined))

        replacements = [[word] for word in words]
        taken: set[int] = set()
        for first, end, joined in sorted(spans, key=lambda span: span[0] - span[1]):  # the longest first
            if taken.isdisjoint(range(first, end)):
                replacements[first] = self._exceptions[joined]
                for index in range(first + 1, end):
                    replacements[index] = []
            taken.update(range(first, end))
        return list(chain.from_iterable(replacements))

    @cached_property
    def _finders(self) -> dict[str, Callable[[str], Any]]:
        """Compile each pattern, and take the method that ends its name. A missing one finds nothing."""
        finders: dict[str, Callable[[str], Any]] = dict.fromkeys(PATTERNS, lambda _: ())
        for name, (pattern, flags) in self._patterns.items():
            finders[name] = getattr(re.compile(pattern, flags), name.partition("_")[2])
        return finders


def stored_splitter(folder: Path) -> Splitter | None:
    """Read a workspace's splitter. After rules 1 there is none, since spaCy itself splits the text."""
    path = folder / SPLITTER
    if not path.exists() or not path.stat().st_size:
        return None
    return Splitter(path.read_bytes())
