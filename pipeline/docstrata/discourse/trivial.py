"""Trees that know nothing of the text: the control for any model that reads trees."""

import random
from collections.abc import Callable
from typing import Literal

import pyarrow as pa

from docstrata.discourse.relations import ELABORATION, NUCLEUS, ROOT, SATELLITE
from docstrata.system.schemas import TREES


def trivial_trees(trees: pa.Table, shape: Literal["chain", "flat", "random"]) -> pa.Table:
    """The same EDUs, each an elaboration of the one before it, of the first, or of one drawn at random."""
    heads = [_HEADS[shape](starts) for starts in trees["edu_starts"].to_pylist()]
    relations = [[ROOT if head < 0 else ELABORATION for head in own] for own in heads]
    nuclearity = [[NUCLEUS if head < 0 else SATELLITE for head in own] for own in heads]
    return pa.table([trees["edu_starts"], heads, relations, nuclearity], schema=TREES)


def reshaped(trees: pa.Table, shape: str) -> pa.Table:
    """The trees as `parse.trees` asks for them."""
    return trees if shape == "parsed" else trivial_trees(trees, shape)  # type: ignore[arg-type]


def _random_heads(edu_starts: list[int]) -> list[int]:
    """A binary tree with random splits and nuclei, as dependencies.

    The seed is where the document's own EDUs start, so it gets the same tree in any company.
    """
    # Of this generator's methods, only `random` is promised to repeat in every version of Python.
    draw = random.Random(",".join(map(str, edu_starts))).random
    heads = [-1] * len(edu_starts)
    spans = [(0, len(heads), -1)] if heads else []  # each with the EDU that its own head depends on
    while spans:
        start, stop, parent = spans.pop()
        satellites = []
        while stop - start > 1:
            split = start + 1 + int(draw() * (stop - start - 1))
            left, right = (start, split), (split, stop)
            (start, stop), satellite = (left, right) if draw() < 0.5 else (right, left)
            satellites.append(satellite)
        heads[start] = parent
        spans += [(*satellite, start) for satellite in satellites]
    return heads


_HEADS: dict[str, Callable[[list[int]], list[int]]] = {
    "chain": lambda starts: list(range(-1, len(starts) - 1)),
    "flat": lambda starts: [0 if index else -1 for index in range(len(starts))],
    "random": _random_heads,
}
