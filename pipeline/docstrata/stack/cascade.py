"""Choose when the cheap members may answer alone, from documents that no member was fitted on.

An early answer that differs from the whole stack's costs what the whole stack expects it to. No label enters
into that, so one lucky document cannot move the margin, and the same documents can still make promises.
"""

from collections.abc import Mapping

import numpy as np

from docstrata.stack.description import Exit
from docstrata.targets import Target
from docstrata.targets.mixture import Mixture

MOST_REGRET = 0.0015  # the expected fall in accuracy or micro-F1
# The next document may be a worse loss than any that was seen, as in conformal risk control.
UNSEEN_REGRET = 0.5
LEAST_SHARE = 0.05  # of the documents; an exit that takes fewer is not worth having


def choose_exits(
    target: Target,
    logits: np.ndarray,
    scores: Mapping[str, np.ndarray],
    cheap: list[tuple[list[str], Mixture]],
) -> tuple[list[Exit], np.ndarray]:
    """The exits, and the logits that the cascade gives to the documents.

    `logits` are the whole stack's. `cheap` has the members and the mixture of each possible exit, in order.
    """
    exits, answered, waiting = [], logits.copy(), np.ones(len(logits), bool)
    allowance = MOST_REGRET * (len(logits) + 1) - UNSEEN_REGRET
    for place, (members, mixture) in enumerate(cheap):
        rough = mixture.logits(*(scores[name] for name in members))
        if allowance < 0 or (leads := target.leads(rough)) is None or not waiting.any():
            break
        regrets, order = target.regrets(logits, rough), np.flatnonzero(waiting)[np.argsort(-leads[waiting])]
        affordable = np.searchsorted(regrets[order].cumsum(), allowance / (len(cheap) - place), "right")
        # A tie stays, however it is rounded.
        lead = float(leads[order[min(int(affordable), len(order) - 1)]]) + 1e-6
        if (leaving := waiting & (leads > lead)).mean() >= LEAST_SHARE:
            exits.append(Exit(members=members, mixture=mixture, lead=lead, share=leaving.mean()))
            answered[leaving], waiting = rough[leaving], waiting & ~leaving
            allowance -= regrets[leaving].sum()
    if 0 < len(exits) < len(cheap):  # the unused exits' allowance goes to the others
        return choose_exits(target, logits, scores, [(each.members, each.mixture) for each in exits])
    return exits, answered
