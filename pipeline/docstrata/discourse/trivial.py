"""Trees that know nothing of the text: the control for any model that reads trees."""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from docstrata.discourse.relations import ELABORATION, NUCLEUS, ROOT, SATELLITE
from docstrata.system.schemas import TREES


def trivial_trees(trees: pa.Table, shape: Literal["chain", "flat"]) -> pa.Table:
    """The same EDUs, each an elaboration of the one before it (chain) or of the first (flat)."""
    counts = pc.list_value_length(trees["edu_starts"]).to_pylist()

    def first_and_rest(first: object, rest: object) -> list[list[object]]:
        return [[first] + [rest] * (count - 1) if count else [] for count in counts]

    heads = {"chain": [range(-1, count - 1) for count in counts], "flat": first_and_rest(-1, 0)}[shape]
    relations, nuclearity = first_and_rest(ROOT, ELABORATION), first_and_rest(NUCLEUS, SATELLITE)
    return pa.table([trees["edu_starts"], heads, relations, nuclearity], schema=TREES)


def reshaped(trees: pa.Table, shape: str) -> pa.Table:
    """The trees as `parse.trees` asks for them."""
    return trees if shape == "parsed" else trivial_trees(trees, shape)  # type: ignore[arg-type]
