"""Read a text in windows. Each window is run alone, since int8 arithmetic scales by the whole input."""

import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from docstrata.members.encoder.window_cache import WindowCache
from docstrata.system.inference import open_session, open_tokenizer
from docstrata.system.runtime import thread_count

CARD, GRAPH, TOKENIZER = "encoder.json", "encoder.onnx", "encoder_tokenizer.json"
FILES = (CARD, GRAPH, TOKENIZER)
NAMES = "names.parquet"  # beside them in a workspace: each label, and the vector of its name


class Card(BaseModel):
    """Where an encoder came from, and how a window is put to it."""

    name: str
    revision: str | None
    licence: str | None
    width: int
    window: int  # the most pieces of text in one
    opening: list[int]  # the special pieces and the prefix that stand before the text
    closing: list[int]
    layers: int = 1  # 2: a state is the middle layer's and the last one's, end to end


class Window(NamedTuple):
    pieces: np.ndarray  # with the opening and the closing
    ends: np.ndarray  # the character after each piece of the text itself


class Spelling(NamedTuple):
    text: str
    ends: np.ndarray  # the character after each token


class Encoder:
    def __init__(self, files: Mapping[str, bytes], most_pieces: int | str = "all") -> None:
        self.files = {name: files[name] for name in FILES}
        self.card, self.most_pieces = Card.model_validate_json(files[CARD]), most_pieces

    def __reduce__(self) -> tuple[Any, ...]:
        """For a worker on another machine, which has not this session."""
        return type(self), (self.files, self.most_pieces)

    @classmethod
    def from_folder(cls, folder: Path, most_pieces: int | str = "all") -> Self:
        return cls({name: (folder / name).read_bytes() for name in FILES}, most_pieces)

    def windows(self, text: str) -> list[Window]:
        """Of near-equal length. Past `most_pieces`, they are taken evenly from the first to the last.

        A limit of less than two windows takes the text's opening and its close.
        """
        found = self._tokenizer.encode(text, add_special_tokens=False)
        if not len(found):
            return []
        pieces, ends, card = np.array(found.ids), np.array(found.offsets)[:, 1], self.card
        read, most = np.arange(len(pieces)), self.most_pieces
        if isinstance(most, int) and most < min(len(read), 2 * card.window):
            read = np.r_[read[: most // 2], read[most // 2 - most :]]
        spans = np.array_split(read, -(-len(read) // card.window))
        if isinstance(most, int) and most < len(read):
            kept = np.linspace(0, len(spans) - 1, most // len(spans[0]))
            spans = [spans[index] for index in kept.round().astype(int)]
        return [
            Window(np.array([*card.opening, *pieces[span], *card.closing], np.int64), ends[span])
            for span in spans
        ]

    def states(self, pieces: np.ndarray) -> np.ndarray:
        """[pieces, width]: for one window."""
        return self._session.run(None, {"pieces": pieces[None]})[0][0]

    def vectors(self, tokens: pa.Table, cache: WindowCache | None = None) -> np.ndarray:
        return self.text_vectors([spelling.text for spelling in spelt_out(tokens)], cache)

    def name_vectors(self, labels: Iterable[str]) -> np.ndarray:
        """`late_delivery` is read as two words."""
        return self.text_vectors(re.sub(r"[-_./:]+", " ", label) for label in labels)

    def text_vectors(self, texts: Iterable[str], cache: WindowCache | None = None) -> np.ndarray:
        """[texts, width]: the mean state of each one's windows, at length 1. An empty one gives zeros."""

        def summed(pieces: np.ndarray) -> np.ndarray:
            return self.states(pieces).sum(0)

        def vector(text: str) -> np.ndarray:
            windows = [window.pieces for window in self.windows(text)]
            sums = [cache.provide(each, summed) if cache else summed(each) for each in windows]
            total = sum(sums, np.zeros(self.card.width, np.float32))
            return total / (np.linalg.norm(total) or 1)

        return np.array(self.on_threads(vector, texts), np.float32).reshape(-1, self.card.width)

    def on_threads(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        _ = self._session, self._tokenizer  # or each thread would load its own
        with ThreadPoolExecutor(thread_count()) as pool:
            return list(pool.map(function, *arguments))

    @cached_property
    def _tokenizer(self) -> Any:
        return open_tokenizer(self.files[TOKENIZER])

    @cached_property
    def _session(self) -> Any:
        return open_session(self.files[GRAPH])


def spelt_out(tokens: pa.Table) -> list[Spelling]:
    """Each document as the encoder reads it: without markup, and with one space for any white space."""
    spellings = []
    for words, starts, ends in zip(
        *(tokens[name].to_pylist() for name in ("words", "starts", "ends")), strict=True
    ):
        gaps = np.not_equal(starts[1:], ends[:-1]).tolist()
        spaced = words[:1] + [" " * gap + word for gap, word in zip(gaps, words[1:], strict=True)]
        spellings.append(Spelling("".join(spaced), np.cumsum(list(map(len, spaced)))))
    return spellings
