"""Weigh members, and judge what each adds, on documents that it was not fitted on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from docstrata.members.base import Fitted, Task
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.targets.mixture import Mixture

# A member must lower the held-out loss by this share of it, for each doubling of the cost of prediction.
PRICE = 0.005
DOCUMENTS_TO_JUDGE = 50  # of validation, for a member with no folds

Members = Mapping[str, Fitted]


class Gain(NamedTuple):
    """A fall in the mean held-out loss."""

    mean: float
    standard_error: float
    loss_before: float


class Judge:
    """Most members are scored out of fold. One that is too slow for that is scored on validation alone."""

    def __init__(self, task: Task) -> None:
        folds, self.task, self.target = task.parts.folds(), task, task.target
        self.truth, self.is_validation = task.truth(TRAIN, VALIDATION)[folds >= 0], folds[folds >= 0] == 0

    def scored(self, fitted: Fitted) -> Fitted:
        """With its scores of the validation documents."""
        if fitted.held_out_scores is not None:
            return replace(fitted, validation_scores=fitted.held_out_scores[self.is_validation])
        if fitted.validation_scores is None:
            scores = self.task.scores(fitted.member, self.task.parts.rows(VALIDATION))
            return replace(fitted, validation_scores=scores)
        return fitted

    def doubted(self, fitted: Fitted) -> Fitted:
        """With a low prior weight, if only a few validation documents can speak against it."""
        evidence = 1 if fitted.held_out_scores is not None else self.is_validation.sum() / DOCUMENTS_TO_JUDGE
        return replace(fitted, prior_weight=fitted.prior_weight * min(evidence, 1))

    def weigh(self, members: Members) -> Mixture:
        folded = {name: each for name, each in members.items() if each.held_out_scores is not None}
        if len(folded) in (0, len(members)) or self.is_validation.all():
            scores, truth = self.held_out(members, in_folds(members))
            return self.target.calibrate(scores, truth, [each.prior_weight for each in members.values()])
        # The folded members' weights stand, and validation says how much to add of the others.
        base, others = (
            self.weigh(folded),
            {name: each for name, each in members.items() if name not in folded},
        )
        scores, truth = self.held_out(others, False)
        priors = [
            sum(each.prior_weight for each in folded.values()),
            *(each.prior_weight for each in others.values()),
        ]
        top = self.target.calibrate(
            [base.logits(*self.held_out(folded, False)[0]), *scores], truth, priors, True
        )

        def joined(inner: list[float], outer: list[float]) -> list[float]:
            by_name = dict(zip([*folded, *others], [*np.multiply(inner, outer[0]), *outer[1:]], strict=True))
            return [by_name[name] for name in members]

        biases = (np.multiply(base.biases, top.scales[0]) + top.biases).tolist()
        return Mixture(
            scales=joined(base.scales, top.scales), biases=biases, shares=joined(base.shares, top.shares)
        )

    def logits(self, members: Members, use_folds: bool) -> tuple[np.ndarray, np.ndarray]:
        """The stack's logits and the truth, for all the held-out documents or for validation alone."""
        scores, truth = self.held_out(members, use_folds)
        return self.weigh(members).logits(*scores), truth

    def gain(self, before: Members, after: Members) -> Gain:
        use_folds = in_folds(before) and in_folds(after)
        old, new = (self.target.held_out_losses(*self.logits(each, use_folds)) for each in (before, after))
        return Gain(np.mean(old - new), np.std(old - new) / len(old) ** 0.5, np.mean(old))

    def pays(self, name: str, members: Members) -> bool:
        """Folds give a member the benefit of the doubt. Validation chose its weight, so it must show more."""
        others = {other: each for other, each in members.items() if other != name}
        costs = [sum(each.member.prediction_cost for each in stack.values()) for stack in (members, others)]
        gain = self.gain(others, members)
        allowance = gain.standard_error if in_folds(members) else -1 / self.is_validation.sum()
        return gain.mean + allowance >= PRICE * np.log2(costs[0] / costs[1]) * gain.loss_before

    def standing(self, members: Members) -> dict[str, Any]:
        """Their accuracy and loss together, on as many held-out documents as all of them have scored."""
        logits, truth = self.logits(members, in_folds(members))
        return self.target.validate(logits, truth)._asdict() | {"documents": len(truth)}

    def held_out(self, members: Members, use_folds: bool) -> tuple[list[Any], np.ndarray]:
        if use_folds:
            return [each.held_out_scores for each in members.values()], self.truth
        return [each.validation_scores for each in members.values()], self.truth[self.is_validation]


def in_folds(members: Members) -> bool:
    return all(each.held_out_scores is not None for each in members.values())
