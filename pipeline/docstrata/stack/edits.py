"""Notice that a table was edited after `review`, which takes away the very errors that a score counts.

`review` never lists the reserved rows. In an untouched table they have their share of the model's gravest
errors. Once the listed rows are deleted or relabelled, they have most of them.
"""

import numpy as np

from docstrata.corpus.text_keys import RESERVED_SHARE

# The reserved rows' share of the gravest errors, if a few, some or all of the listed rows were edited.
EDITED_SHARES = (0.35, 0.55, 0.8)
FALSE_ALARMS = 0.02  # at most this share of untouched tables look edited


def looks_edited(errors: np.ndarray, reserved: np.ndarray) -> bool:
    """Test whether too many of the gravest errors are in reserved rows. `errors` is 0 where there is none.

    It goes down the errors with a likelihood ratio, which Ville's inequality lets it stop anywhere.
    """
    gravest = reserved[np.argsort(-errors, kind="stable")[: np.count_nonzero(errors)]]
    shares = np.array(EDITED_SHARES)[:, None]
    steps = np.where(gravest, shares / RESERVED_SHARE, (1 - shares) / (1 - RESERVED_SHARE))
    log_ratios = np.logaddexp.reduce(np.log(steps).cumsum(1)) - np.log(len(shares))
    return bool(np.any(log_ratios >= -np.log(FALSE_ALARMS)))
