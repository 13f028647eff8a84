"""How sure a model must be for its answers to reach a precision, with a finite-sample guarantee.

Thresholds are tested in a fixed order, from strict to lenient, until one fails: Learn then Test (Angelopoulos
et al., 2021), with Clopper and Pearson's bound. The order depends on the certainties alone, never on which
answers were right, so the tests need no correction for their number.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors.numpy

from docstrata.system.errors import UserError

RISK = 0.01  # the chance that held-out documents flatter a model so much that its promise is false
MOST_CERTAINTY = 0.99  # that is believed in choosing the first test, since some labels are wrong
SHOWN_LEVELS = (0.8, 0.9, 0.95, 0.99)


class Claims(NamedTuple):
    """[documents] each."""

    certainty: np.ndarray  # below 0 for a document that is never accepted
    right: np.ndarray  # of the labels given
    given: np.ndarray

    def outcome(self, threshold: float) -> dict[str, Any]:
        accepted = self.certainty >= threshold
        precision = (
            float(self.right[accepted].sum() / given) if (given := self.given[accepted].sum()) else None
        )
        return {"accepted": int(accepted.sum()), "coverage": float(accepted.mean()), "precision": precision}

    def order(self) -> np.ndarray:
        """Of those that can be accepted, by falling certainty."""
        return np.argsort(-self.certainty, kind="stable")[: np.sum(self.certainty >= 0)]


@dataclass(frozen=True)
class Promise:
    thresholds: np.ndarray  # falling
    levels: np.ndarray  # the precision that each can promise

    @classmethod
    def of(cls, held_out: Claims, groups: np.ndarray | None = None) -> Self:
        """`groups`, [documents], is -1 for a document that is in none."""
        from scipy.special import betaincinv

        order = held_out.order()
        certainty, right, given = (column[order] for column in held_out)
        cuts = np.flatnonzero((np.diff(certainty, append=-1) < 0) & (given.cumsum() > 0))
        if not len(cuts):
            return cls(np.ones(1), np.zeros(1))
        # The labels of a document or a group may all err together, so they count as fewer (Kish, 1965).
        totals, before = (
            given.cumsum()[cuts],
            0 if groups is None else _earlier_in_group(groups[order], given),
        )
        trials = totals**2 / (given * (given + 2 * before)).cumsum()[cuts]

        def bounds(hits: np.ndarray) -> np.ndarray:
            successes = trials * hits.cumsum()[cuts] / totals
            return np.where(successes, betaincinv(successes.clip(min=1e-9), trials - successes + 1, RISK), 0)

        first = bounds(given * certainty.clip(max=MOST_CERTAINTY)).argmax()
        return cls(certainty[cuts[first:]], np.minimum.accumulate(bounds(right)[first:]))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**safetensors.numpy.load(data))

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({name: np.ascontiguousarray(each) for name, each in vars(self).items()})

    @property
    def highest(self) -> float:
        return math.floor(1000 * self.levels[0]) / 1000

    def threshold(self, level: float) -> float:
        if isinstance(level, bool) or not isinstance(level, int | float | np.floating) or not 0 < level < 1:
            raise UserError(f"the precision is {level!r}, but must be a share between 0 and 1, such as 0.95")
        if level > self.levels[0]:
            raise UserError(
                f"this model's held-out documents cannot support a precision of {level:g}; the highest that "
                f"they can is {self.highest:g}, so ask for that, or train on more documents or groups"
            )
        return float(self.thresholds[self.levels >= level][-1])

    def outcomes(self, claims: Claims, also: tuple[float, ...] = ()) -> list[dict[str, Any]]:
        """On other documents, for each of the usual levels that can be promised, and for the highest."""
        levels = {level for level in (*SHOWN_LEVELS, *also, self.highest) if 0 < level <= self.levels[0]}
        return [{"promised": level, **claims.outcome(self.threshold(level))} for level in sorted(levels)]


def _earlier_in_group(groups: np.ndarray, given: np.ndarray) -> np.ndarray:
    """[documents]: the labels given to those of its group that stand before it."""
    totals, before = Counter[int](), np.zeros(len(groups))
    for row in np.flatnonzero(groups >= 0):
        before[row] = totals[groups[row]]
        totals[groups[row]] += given[row]
    return before
