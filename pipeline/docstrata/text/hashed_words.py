"""Read raw texts as hashes of their words, with array operations and no tokenizer.

A word is a run of letters, digits and marks. An emoji is a word, and so is each character of a script that
is written without spaces. A run of punctuation is a word of no letters. Stored models hold these hashes, so
the rules must stay as they are.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from docstrata.text.markup import blank_escapes, blank_tags, decode_entities

BLOCK_CHARACTERS = 100_000  # few enough for a block's arrays to stay in the processor's cache
STEM_LETTERS = 4
MULTIPLIER = 0x9E3779B97F4A7C15

# The kinds of character. Each from SIGN on is a word by itself.
UNSEEN, IGNORED, ATTACHED, SPACE, PUNCTUATION, LETTER, SIGN, UNSPACED = range(8)
UNSPACED_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_KIND_PATTERNS = {
    SPACE: r"[\s\p{Cc}\p{Cs}\u200b\ufeff]",
    IGNORED: r"[\p{Cf}\p{Variation_Selector}\p{Emoji_Modifier}\p{Me}]",
    ATTACHED: rf"(?=\p{{M}}){UNSPACED_SCRIPTS}",
    UNSPACED: rf"(?=\p{{L}}){UNSPACED_SCRIPTS}",
    LETTER: r"[\p{L}\p{M}\p{N}]",
    SIGN: r"[!?]|(?![©®])[\p{Extended_Pictographic}\p{Regional_Indicator}]",
}
_kinds = np.full(0x110000, UNSEEN, np.uint8)  # by code point, filled in as characters are met


class Characters(NamedTuple):
    """These are the characters of some texts, end to end, with a space after each text."""

    points: np.ndarray
    kinds: np.ndarray
    edges: np.ndarray  # [texts + 1]: where each text starts, and the end

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        """Read texts that `folded` has prepared."""
        joined = " ".join([*texts, ""])
        points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
        edges = np.zeros(len(texts) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1, out=edges[1:])

        kinds = _kinds.take(points)
        if kinds.min(initial=SPACE) > IGNORED:
            return cls(points, kinds, edges)
        for point in np.unique(points[kinds == UNSEEN]).tolist():
            _kinds[point] = _kind(chr(point))
        kinds = _kinds.take(points)
        is_ignored = kinds == IGNORED
        edges -= np.searchsorted(np.flatnonzero(is_ignored), edges)
        return cls(points[~is_ignored], kinds[~is_ignored], edges)

    def word_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Return where each word starts and ends."""
        kinds = self.kinds
        opens_run = np.ones(len(kinds), bool)
        np.not_equal(kinds[1:], kinds[:-1], out=opens_run[1:])
        opens_run |= kinds >= SIGN
        opens_run &= kinds != ATTACHED
        runs = np.flatnonzero(opens_run)
        words = np.flatnonzero(kinds.take(runs) >= PUNCTUATION)
        return runs.take(words), runs.take(words + 1)

    def words(self) -> "HashedWords":
        """Hash each word, as a polynomial in its code points."""
        starts, ends = self.word_spans()
        powers, inverse_powers = _powers(len(self.points).bit_length())
        sums = np.zeros(len(self.points) + 1, np.uint64)
        np.multiply(self.points, powers[: len(self.points)], out=sums[1:])
        np.cumsum(sums, out=sums)

        before = sums.take(starts)
        shifts = inverse_powers.take(starts)
        hashes = mixed((sums.take(ends) - before) * shifts)
        stems = mixed((sums.take(np.minimum(ends, starts + STEM_LETTERS)) - before) * shifts)
        lengths = (ends - starts) * (self.kinds.take(starts) != PUNCTUATION)
        return HashedWords(hashes, stems, lengths, np.diff(np.searchsorted(starts, self.edges)))


class HashedWords(NamedTuple):
    """These are the words of some texts, in order."""

    hashes: np.ndarray  # [words]
    stems: np.ndarray  # [words]: the hash of each one's first letters
    lengths: np.ndarray  # [words], in characters; 0 for punctuation
    counts: np.ndarray  # [texts]

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        """Read raw texts."""
        blocks = [characters.words() for characters in character_blocks(texts)]
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))

    def documents(self) -> np.ndarray:
        """Return the index of each word's text, [words]."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def take(self, rows: np.ndarray) -> "HashedWords":
        """Return the words of the texts at these indices."""
        counts = self.counts[rows]
        words = np.repeat(self.counts.cumsum()[rows] - counts.cumsum(), counts) + np.arange(counts.sum())
        return HashedWords(self.hashes[words], self.stems[words], self.lengths[words], counts)


def character_blocks(texts: Sequence[str]) -> Iterator[Characters]:
    """Yield the characters of raw texts, a few whole texts at a time. There is always a block."""
    prepared = list(map(folded, texts))
    blocks = np.fromiter(map(len, prepared), np.int64, len(prepared)).cumsum() // BLOCK_CHARACTERS
    cuts = np.flatnonzero(np.diff(blocks)) + 1
    for start, end in pairwise([0, *cuts.tolist(), len(prepared)]):
        yield Characters.of(prepared[start:end])


def folded(text: str) -> str:
    """Return the text without markup, in one case and one Unicode form."""
    if "<" in text:
        text = blank_tags(text)
    if "\\" in text:
        text = blank_escapes(text)
    if "&" in text:
        text, _ = decode_entities(text)
    if text.isascii():
        return text.lower()
    # These two would become parts of the words beside them, and a Turkish İ folds to i and a dot.
    text = text.replace("™", " ").replace("\u00b4", "'")
    return unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")


def mixed(hashes: np.ndarray) -> np.ndarray:
    """Spread these hashes evenly over all 64 bits, in place."""
    hashes ^= hashes >> np.uint64(32)
    hashes *= np.uint64(MULTIPLIER)
    return hashes


def _kind(character: str) -> int:
    import regex  # the network imports this file, on machines that lack it

    for kind, pattern in _KIND_PATTERNS.items():
        if regex.match(pattern, character):
            return kind
    return PUNCTUATION


def _powers(bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return 2 ** bits powers of the multiplier and of its inverse. Only the short tables are kept."""
    if bits > BLOCK_CHARACTERS.bit_length() + 1:
        return _power_tables.__wrapped__(bits)
    return _power_tables(bits)


@cache
def _power_tables(bits: int) -> tuple[np.ndarray, np.ndarray]:
    powers = np.full(1 << bits, MULTIPLIER, np.uint64).cumprod()
    inverse_powers = np.full(1 << bits, pow(MULTIPLIER, -1, 1 << 64), np.uint64).cumprod()
    return powers, inverse_powers
