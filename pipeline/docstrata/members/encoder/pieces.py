"""Split words into a pretrained tokenizer's pieces, so that each piece has its word."""

import json
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from docstrata.ragged.indices import boundaries, offsets_of, ranges

# A pasted blob costs no more than this.
MOST_CHARACTERS, MOST_PIECES = 100, 32


class Reading(NamedTuple):
    """How a model reads running text. One that was stored without this reads a word at a time."""

    prefix: str
    revision: str | None  # the hub's commit, for the record


class Pieces:
    def __init__(self, description: str, reading: Reading | None = None) -> None:
        """`description` is the JSON of a `tokenizers.Tokenizer`."""
        from tokenizers import Tokenizer

        self.description, self.reading = description, reading
        self._tokenizer = tokenizer = Tokenizer.from_str(description)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # that is, as the text that spells them

        model = json.loads(description)["model"]
        unknown = tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
        self._unknown: int = unknown or 0
        added = tokenizer.get_added_tokens_decoder()
        self._special = {index: token.content for index, token in added.items() if token.special}
        self.n_ordinary: int = tokenizer.get_vocab_size() - len(added)

        # Byte-level BPE needs the space before a word; the others drop it or add their own.
        once, twice = self.encode(["a", "a a"])
        self._space = "" if twice == once * 2 else " "

        # What the model expects before and after a text: its special tokens and its prefix.
        framed = tokenizer.encode("a")
        start = framed.special_tokens_mask.index(0)
        self.opening: list[int] = framed.ids[:start] + self.encode([reading.prefix if reading else ""])[0]
        self.closing: list[int] = framed.ids[start + len(once) :]

    def split(self, words: pa.Array | pa.ChunkedArray | Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The ids, [pieces], and how many belong to each word, [words]. Each word has at least one."""
        if isinstance(words, pa.ChunkedArray):
            words = words.combine_chunks()
        array = words if isinstance(words, pa.Array) else pa.array(words, pa.large_string())
        encoded = array.dictionaryencode()
        distinct = self._split_each(encoded.dictionary.to_pylist())
        sizes = np.fromiter(map(len, distinct), dtype=np.int32)
        ids = np.fromiter(chain.from_iterable(distinct), dtype=np.int32)
        rows = encoded.indices.to_numpy()
        counts = sizes[rows]
        return ids[ranges(offsets_of(sizes)[rows], counts)], counts

    def split_units(
        self, words: Sequence[str], follows_space: Sequence[bool], unit_lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `split`, but each unit is read as running text, and has at least one piece.

        A piece belongs to the word in which it starts, so the "not" of "cannot" may have none.
        """
        spaced = [" " * gap + word[:MOST_CHARACTERS] for word, gap in zip(words, follows_space, strict=True)]
        units = [
            (first, after) for first, after in pairwise(boundaries(unit_lengths).tolist()) if after > first
        ]
        for first, _ in units:
            spaced[first] = (self._space if self.reading and self.reading.prefix else "") + spaced[
                first
            ].lstrip(" ")
        ends = np.cumsum([0, *map(len, spaced)])
        texts = ["".join(spaced[first:after]) for first, after in units]
        ids, owners = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        encodings = self._tokenizer.encode_batch(texts, add_special_tokens=False)
        for (first, after), encoding in zip(units, encodings, strict=True):
            starts = np.array([start for start, _ in encoding.offsets] or [0], np.int64)
            ids.append(np.array(encoding.ids or [self._unknown], np.int64))
            owners.append(first + ends[first + 1 : after].searchsorted(ends[first] + starts, "right"))
        flat, counts = np.concatenate(ids), np.bincount(np.concatenate(owners), minlength=len(words))
        # SentencePiece also lists </s> among its ordinary pieces, and a text must not pass for its own end.
        flat[np.isin(flat, list(self._special))] = self._unknown
        kept = counts.clip(max=MOST_PIECES)
        return flat[ranges(offsets_of(counts), kept)].astype(np.int32), kept.astype(np.int32)

    def _split_each(self, words: list[str]) -> list[list[int]]:
        texts = [self._space + word[:MOST_CHARACTERS] for word in words]
        split = []
        for text, ids in zip(texts, self.encode(texts), strict=True):
            # SentencePiece also lists </s> among its ordinary pieces, so such a word is spelt out.
            found = self._special.keys() & ids
            if any(index != self._unknown or self._special[index] in text for index in found):
                (ids,) = self.encode([self._space + " ".join(text.strip())])
            split.append(ids[:MOST_PIECES] or [self._unknown])
        return split

    def encode(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._tokenizer.encode_batch(texts, add_special_tokens=False)]
