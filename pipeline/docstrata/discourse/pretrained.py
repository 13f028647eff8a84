"""The lower layers of a pretrained transformer, which give the strong parser a state for each token."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from docstrata.discourse.features import DOCUMENT_BREAK
from docstrata.ragged.indices import boundaries
from docstrata.system.inference import open_session, open_tokenizer
from docstrata.system.runtime import thread_count

WINDOW = 192  # pieces
# A pasted blob costs no more than this.
MOST_CHARACTERS, MOST_PIECES = 40, 8
# Spacing is rebuilt from the tokens, since many corpora have a space around every mark.
_JOINS_LAST = re.compile(r"[.,;:!?%)\]”…]+|n['’]t|['’](s|m|d|re|ve|ll)", re.IGNORECASE)
_JOINS_NEXT = frozenset("([“$")
_SENTENCE_ENDS = frozenset(".!?")


@dataclass(frozen=True)
class Source:
    """Which transformer, and how much of it."""

    name: str
    revision: str
    layers: int
    width: int


class TokenEncoder:
    def __init__(self, source: Source, graph: bytes, tokenizer: bytes) -> None:
        """From an ONNX graph and the JSON of a `tokenizers.Tokenizer`."""
        self.source = source
        self._tokenizer = open_tokenizer(tokenizer)
        self._opening, self._closing = self._tokenizer.encode("").ids
        self._session = open_session(graph)

    def states(self, words: Sequence[str], breaks: np.ndarray) -> np.ndarray:
        """[tokens, width]: the mean state of each token's pieces, for documents laid end to end."""
        pieces = self._pieces(words, breaks)
        edges = boundaries(np.array([len(each) for each in pieces]))

        def read(window: tuple[int, int]) -> np.ndarray:
            start, end = window
            ids = [self._opening, *(piece for each in pieces[start:end] for piece in each), self._closing]
            states = self._session.run(None, {"pieces": np.array([ids], np.int64)})[0][0, 1:-1]
            counts = np.diff(edges[start : end + 1])[:, None]
            firsts = edges[start:end] - edges[start]
            sums = states[firsts]
            for place in range(1, counts.max()):
                longer = counts[:, 0] > place
                sums[longer] += states[firsts[longer] + place]
            return sums / counts.astype(np.float32)

        with ThreadPoolExecutor(thread_count()) as pool:
            return np.concatenate(list(pool.map(read, pairwise(window_edges(words, breaks, edges)))))

    def _pieces(self, words: Sequence[str], breaks: np.ndarray) -> list[list[int]]:
        """At least one for each token."""
        spelt = [
            word[:MOST_CHARACTERS]
            if (last in _JOINS_NEXT or _JOINS_LAST.fullmatch(word)) and strength != DOCUMENT_BREAK
            else f" {word[:MOST_CHARACTERS]}"
            for last, word, strength in zip(["", *words[:-1]], words, breaks.tolist(), strict=True)
        ]
        known = {
            word: self._tokenizer.encode(word.replace("’", "'"), add_special_tokens=False).ids[:MOST_PIECES]
            for word in set(spelt)
        }
        return [known[word] or [self._closing] for word in spelt]


def window_edges(words: Sequence[str], breaks: np.ndarray, piece_edges: np.ndarray) -> list[int]:
    """The token that opens each window, and then the number of tokens.

    A window lies in one document, and ends with a sentence if it can. Paragraphs play no part, so
    training can hide them without encoding the text again.
    """
    follows_stop = np.array([False, *(word[-1:] in _SENTENCE_ENDS for word in words[:-1])])
    edges = [0]
    for end in [*np.flatnonzero(breaks == DOCUMENT_BREAK)[1:].tolist(), len(words)]:
        while piece_edges[end] - (first := piece_edges[edges[-1]]) > WINDOW:
            earliest, latest = (
                np.searchsorted(piece_edges, [first + WINDOW // 2, first + WINDOW], "right") - 1
            )
            edges.append(int(latest - follows_stop[earliest : latest + 1][::-1].argmax()))
        edges.append(end)
    return edges
