"""Split words into a pretrained tokenizer's pieces, one word at a time, so each piece has its word."""

import json
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from docstrata.ragged.indices import offsets_of, ranges

# A pasted blob costs no more than this.
MOST_CHARACTERS, MOST_PIECES = 100, 32


class Pieces:
    def __init__(self, description: str) -> None:
        """`description` is the JSON of a `tokenizers.Tokenizer`."""
        from tokenizers import Tokenizer

        self.description = description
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
        once, twice = self._encode(["a", "a a"])
        self._space = "" if twice == once * 2 else " "

        # The special tokens that the model expects before and after a text.
        framed = tokenizer.encode("a")
        start = framed.special_tokens_mask.index(0)
        self.opening: list[int] = framed.ids[:start]
        self.closing: list[int] = framed.ids[start + len(once) :]

    def split(self, words: pa.Array | pa.ChunkedArray | Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The ids, [pieces], and how many belong to each word, [words]. Each word has at least one."""
        if isinstance(words, pa.ChunkedArray):
            words = words.combine_chunks()
        array = words if isinstance(words, pa.Array) else pa.array(words, pa.large_string())
        encoded = array.dictionary_encode()
        distinct = self._split_each(encoded.dictionary.to_pylist())
        sizes = np.fromiter(map(len, distinct), dtype=np.int32)
        ids = np.fromiter(chain.from_iterable(distinct), dtype=np.int32)
        rows = encoded.indices.to_numpy()
        counts = sizes[rows]
        return ids[ranges(offsets_of(sizes)[rows], counts)], counts

    def _split_each(self, words: list[str]) -> list[list[int]]:
        texts = [self._space + word[:MOST_CHARACTERS] for word in words]
        split = []
        for text, ids in zip(texts, self._encode(texts), strict=True):
            # SentencePiece also lists </s> among its ordinary pieces, so such a word is spelt out.
            found = self._special.keys() & ids
            if any(index != self._unknown or self._special[index] in text for index in found):
                (ids,) = self._encode([self._space + " ".join(text.strip())])
            split.append(ids[:MOST_PIECES] or [self._unknown])
        return split

    def _encode(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._tokenizer.encode_batch(texts, add_special_tokens=False)]
