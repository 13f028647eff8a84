"""What a linear baseline may learn from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from docstrata.members.inputs.blocks import Block
from docstrata.targets import Target
from docstrata.text.privacy import NearCopies
from docstrata.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class LinearTask:
    """It holds the data and the settings of one fit, and no test document."""

    target: Target
    blocks: Iterator[Block]  # each holds every class that has a training document
    copies: NearCopies
    validation: Callable[[], Iterator[pa.Table]]
    validation_truth: np.ndarray
    vocabulary: Vocabulary
    vectors: np.ndarray  # [vocabulary, width]
    paragraph_width: int
    c: float | None  # None: choose it
    balanced: bool
    seed: int
    scratch: Path  # a folder with room for a copy of the text

    @property
    def n_outputs(self) -> int:
        """Return the number of the target's classes or tags, or 1 for a number."""
        return len(self.target.labels)
