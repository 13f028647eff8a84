"""Which documents a network will read, whatever the split."""

import numpy as np
import pyarrow.compute as pc

from docstrata.config.sections import ParseSettings
from docstrata.storage import read_table
from docstrata.workspace import Workspace


def rows_to_read(work: Workspace, settings: ParseSettings) -> np.ndarray:
    """[documents], true for the labelled ones, or for all if the settings say so."""
    labels = read_table(work.table("documents"), columns=["label"])["label"]
    return pc.is_valid(labels).to_numpy() | settings.unlabelled
