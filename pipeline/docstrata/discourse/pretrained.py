"""The lower layers of a pretrained transformer give the strong parser a state for each token."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from docstrata.discourse.features import DOCUMENT_BREAK
from docstrata.ragged.indices import boundaries, offsets_of
from docstrata.system.inference import open_session, open_tokenizer
from docstrata.system.runtime import thread_count

WINDOW = 192  # pieces
# A pasted blob costs no more than this.
MOST_CHARACTERS = 40
MOST_PIECES = 8
# Spacing is rebuilt from the tokens, since many corpora have a space around every mark.
_JOINS_LAST = re.compile(r"[.,;:!?%)\]”…]+|n['’]t|['’](s|m|d|re|ve|ll)", re.IGNORECASE)
_JOINS_NEXT = frozenset("([“$")
_SENTENCE_ENDS = frozenset(".!?")


@dataclass(frozen=True)
class Source:
    """It names a transformer, and says how many of its layers are read."""

    name: str
    revision: str
    layers: int
    width: int


class TokenEncoder:
    """It reads tokens through an exported transformer, in windows that run side by side."""

    def __init__(self, source: Source, graph: bytes, tokenizer: bytes) -> None:
        """`graph` is in ONNX, and `tokenizer` is the JSON of a `tokenizers.Tokenizer`."""
        self.source = source
        self._tokenizer = open_tokenizer(tokenizer)
        self._opening, self._closing = self._tokenizer.encode("").ids
        self._session = open_session(graph)

    def states(self, words: Sequence[str], breaks: np.ndarray) -> np.ndarray:
        """Return the mean state of each token's pieces, as [tokens, width], for documents end to end."""
        pieces = self._pieces(words, breaks)
        piece_edges = boundaries(np.array([len(token) for token in pieces]))
        windows = [pieces[start:end] for start, end in pairwise(window_edges(words, breaks, piece_edges))]
        with ThreadPoolExecutor(thread_count()) as pool:
            return np.concatenate(list(pool.map(self._read_window, windows)))

    def _read_window(self, tokens: list[list[int]]) -> np.ndarray:
        ids = [self._opening, *chain.from_iterable(tokens), self._closing]
        states = self._session.run(None, {"pieces": np.array([ids], np.int64)})[0][0, 1:-1]
        counts = np.array([len(token) for token in tokens])
        firsts = offsets_of(counts)
        sums = states[firsts]
        for position in range(1, counts.max()):
            is_longer = counts > position
            sums[is_longer] += states[firsts[is_longer] + position]
        return sums / counts[:, None].astype(np.float32)

    def _pieces(self, words: Sequence[str], breaks: np.ndarray) -> list[list[int]]:
        """Return at least one piece for each token."""
        texts = []
        for last, word, strength in zip(["", *words[:-1]], words, breaks.tolist(), strict=True):
            is_joined = strength != DOCUMENT_BREAK and (last in _JOINS_NEXT or _JOINS_LAST.fullmatch(word))
            space = "" if is_joined else " "
            texts.append(space + word[:MOST_CHARACTERS])
        pieces = {}
        for text in set(texts):
            ids = self._tokenizer.encode(text.replace("’", "'"), add_special_tokens=False).ids
            pieces[text] = ids[:MOST_PIECES] or [self._closing]
        return [pieces[text] for text in texts]


def window_edges(words: Sequence[str], breaks: np.ndarray, piece_edges: np.ndarray) -> list[int]:
    """Return the token that opens each window, and then the number of tokens.

    A window lies in one document, and ends with a sentence if it can. Paragraphs play no part, so
    training can hide them without encoding the text again.
    """
    follows_stop = np.array([False, *(word[-1:] in _SENTENCE_ENDS for word in words[:-1])])
    edges = [0]
    document_ends = [*np.flatnonzero(breaks == DOCUMENT_BREAK)[1:].tolist(), len(words)]
    for end in document_ends:
        while piece_edges[end] - piece_edges[edges[-1]] > WINDOW:
            first_piece = piece_edges[edges[-1]]
            earliest = np.searchsorted(piece_edges, first_piece + WINDOW // 2, "right") - 1
            latest = np.searchsorted(piece_edges, first_piece + WINDOW, "right") - 1
            steps_back = follows_stop[earliest : latest + 1][::-1].argmax()  # 0 where no sentence ends
            edges.append(int(latest - steps_back))
        edges.append(end)
    return edges
