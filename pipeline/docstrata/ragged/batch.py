"""Define the unpadded batch: one flat run of tokens, cut into units, which are grouped into documents."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(eq=False)
class Segments:
    """Segments are consecutive runs of rows. Segment i is offsets[i]:offsets[i + 1], and may be empty."""

    offsets: Tensor  # [segments + 1]
    n_rows: int
    # A backend keeps here the indices that it derives once and uses in several layers.
    derived: dict[Any, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of_lengths(cls, lengths: Any) -> "Segments":
        """Lay segments of these lengths end to end. The lengths may be a list, an array or a tensor."""
        offsets = functional.pad(torch.as_tensor(lengths, dtype=torch.int64).cumsum(0), (1, 0))
        return cls(offsets, int(offsets[-1]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def to(self, device: torch.device) -> "Segments":
        """Start a copy to the device, which derives its indices afresh."""
        return Segments(self.offsets.to(device, non_blocking=True), self.n_rows)

    @cached_property
    def lengths(self) -> Tensor:
        """Count the rows of each segment."""
        return self.offsets.diff()

    @cached_property
    def owners(self) -> Tensor:
        """Return the segment of each row."""
        return torch.repeat_interleave(self.lengths, output_size=self.n_rows)

    @cached_property
    def positions(self) -> Tensor:
        """Return each row's position in its segment, from 0."""
        return torch.arange(self.n_rows, device=self.offsets.device) - self.offsets[self.owners]

    @cached_property
    def steps(self) -> "Steps":
        """Return the order in which an RNN reads the rows. This waits for the device."""
        longest_first = self.lengths.argsort(descending=True, stable=True)
        sizes = self.positions.bincount()
        starts = sizes.cumsum(0) - sizes
        ranks = longest_first.argsort()[self.owners]
        return Steps(sizes.tolist(), starts, ranks)


@dataclass(frozen=True)
class Steps:
    """This orders rows by time: step t holds row t of every segment that has one, longest first."""

    sizes: list[int]
    starts: Tensor  # [steps]
    ranks: Tensor  # [rows]: each row's position within its step


@dataclass(eq=False)
class Forest:
    """A forest holds a dependency tree over the units of each document."""

    heads: Tensor  # [units]: an index into the batch's units; -1 for a root
    relations: Tensor  # [units]

    def to(self, device: torch.device) -> "Forest":
        """Start a copy to the device, without waiting for it."""
        return Forest(self.heads.to(device, non_blocking=True), self.relations.to(device, non_blocking=True))

    @cached_property
    def depths(self) -> Tensor:
        """Return each unit's distance from its root, by pointer jumping, which takes log(depth) passes."""
        is_root = self.heads < 0
        # A root is its own ancestor, at no distance.
        ancestors = torch.where(is_root, torch.arange(len(is_root), device=is_root.device), self.heads)
        depths = (~is_root).long()
        for _ in range(len(is_root).bit_length()):
            further = depths.index_select(0, ancestors)
            if not further.any():
                break
            depths += further
            ancestors = ancestors.index_select(0, ancestors)
        return depths


@dataclass(eq=False)
class Batch:
    """A batch holds all that a network reads of some documents."""

    words: Tensor  # [tokens]: vocabulary indices
    units: Segments  # of tokens
    documents: Segments  # of units
    forest: Forest
    sentences: Segments | None = None  # of tokens, for a model whose RNN reads past a unit's edge
    extras: dict[str, Tensor] = field(default_factory=dict)  # by the names in members.inputs.extras

    def to(self, device: torch.device) -> "Batch":
        """Start a copy to the device, without waiting for it."""
        return Batch(
            self.words.to(device, non_blocking=True),
            self.units.to(device),
            self.documents.to(device),
            self.forest.to(device),
            None if self.sentences is None else self.sentences.to(device),
            {name: rows.to(device, non_blocking=True) for name, rows in self.extras.items()},
        )


@dataclass(frozen=True)
class Rows:
    """This stands for table[index], so that a linear layer can be applied once for each distinct row."""

    table: Tensor  # [entries, width]
    index: Tensor | None = None  # [rows]; None: the table as it is

    def gather(self) -> Tensor:
        """Return the rows as one tensor, [rows, width]."""
        if self.index is None:
            return self.table
        return functional.embedding(self.index, self.table)
