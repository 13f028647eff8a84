"""What a linear baseline may learn from. It holds no test document."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from docstrata.members.inputs.blocks import Block
from docstrata.targets import OneLabel, Target
from docstrata.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class LinearTask:
    blocks: Iterator[Block]  # each holds every class that has a training document
    validation: Callable[[], Iterator[pa.Table]]
    selection_score: Callable[[np.ndarray], tuple[float, float]]  # of scores for the validation documents
    n_labels: int
    vocabulary: Vocabulary
    vectors: np.ndarray  # [vocabulary, width]
    paragraph_width: int
    c: float | None  # None: choose it
    balanced: bool
    seed: int
    scratch: Path | None = None  # a folder with room for a copy of the text
    given_target: Target | None = None

    @property
    def target(self) -> Target:
        return self.given_target or OneLabel.numbered(self.n_labels)
