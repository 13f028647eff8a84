"""Trees that know nothing of the text are the control for any model that reads trees."""

import random
from collections.abc import Callable

import pyarrow as pa

from docstrata.discourse.conversion import converted_table
from docstrata.discourse.relations import ELABORATION, NUCLEUS, ROOT, SATELLITE
from docstrata.system.schemas import TREES


def trivial_trees(trees: pa.Table, shape: str) -> pa.Table:
    """Keep the EDUs, but let each elaborate the last (`chain`), the first (`flat`) or a `random` one."""
    all_heads = [_HEADS[shape](starts) for starts in trees["edu_starts"].to_pylist()]
    relations = []
    nuclearity = []
    for heads in all_heads:
        relations.append([ROOT if head < 0 else ELABORATION for head in heads])
        nuclearity.append([NUCLEUS if head < 0 else SATELLITE for head in heads])
    return pa.table([trees["edu_starts"], all_heads, relations, nuclearity], schema=TREES)


def reshaped(trees: pa.Table, shape: str, conversion: str) -> pa.Table:
    """Return the trees in the shape that `parse.trees` and `parse.conversion` ask for."""
    if shape == "parsed":
        return converted_table(trees, conversion)
    return trivial_trees(trees, shape)


def _chain_heads(edu_starts: list[int]) -> list[int]:
    return list(range(-1, len(edu_starts) - 1))


def _flat_heads(edu_starts: list[int]) -> list[int]:
    return [0 if index else -1 for index in range(len(edu_starts))]


def _random_heads(edu_starts: list[int]) -> list[int]:
    """Draw a binary tree with random splits and nuclei, as dependencies.

    The seed is where the document's own EDUs start, so it gets the same tree in any company.
    """
    # Of this generator's methods, only `random` is promised to repeat in every version of Python.
    draw = random.Random(",".join(map(str, edu_starts))).random
    heads = [-1] * len(edu_starts)
    if not heads:
        return []
    spans = [(0, len(heads), -1)]  # each with the EDU that its own head depends on
    while spans:
        start, stop, parent = spans.pop()
        satellites = []
        while stop - start > 1:
            split = start + 1 + int(draw() * (stop - start - 1))
            if draw() < 0.5:  # the left half is the nucleus
                satellites.append((split, stop))
                stop = split
            else:
                satellites.append((start, split))
                start = split
        heads[start] = parent
        spans += [(*satellite, start) for satellite in satellites]
    return heads


_HEADS: dict[str, Callable[[list[int]], list[int]]] = {
    "chain": _chain_heads,
    "flat": _flat_heads,
    "random": _random_heads,
}
