"""Fit each member, and keep those that pay their way."""

import logging
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from docstrata.config.timing import timing
from docstrata.members.base import Fitted, Task
from docstrata.members.registry import member_names, member_type
from docstrata.stack.calibration import calibrate
from docstrata.stack.history import training_history
from docstrata.stack.limits import record_texts
from docstrata.stack.stack import Stack
from docstrata.stack.weighing import Judge, Members
from docstrata.system.runtime import process_rank
from docstrata.targets.mixture import Mixture

log = logging.getLogger(__name__)


def fit_members(stack: Stack, task: Task, optional: Collection[str]) -> dict[str, Any]:
    """Give the stack its members and their weights, and return the history of their training.

    An `optional` member is dropped if it adds too little for its cost in prediction.
    """
    if not task.parts.is_judged:
        return _fit_unjudged(stack, task)
    judge = Judge(task)
    names = member_names(task.settings)
    tried = _fit_each(names, judge)
    kept = {name: tried[name] for name in names}
    if not process_rank():
        for name in names:
            for title, fit in kept[name].member.refinements(task).items():
                with timing(task.work, title):
                    refined = fit()
                if refined is None:
                    continue
                tried[title] = refined
                if _is_better(judge, _peers(name, kept, tried), name, refined, title):
                    kept[name] = refined
    for name in reversed(names):
        is_needed = any(fitted.member.needs == name for fitted in kept.values())
        if name in optional and not is_needed and not judge.pays(name, _peers(name, kept, tried)):
            log.info("the %s is dropped, since what it adds does not pay for its cost in prediction", name)
            del kept[name]

    calibrate(stack, judge, kept)
    kept = {name: kept[name] for name in stack.members}
    return training_history(stack, judge, kept, tried)


def _fit_unjudged(stack: Stack, task: Task) -> dict[str, Any]:
    """Keep the members that have a lesson. All learned the same soft labels, so their mean is the model."""
    for name in member_names(task.settings):
        if task.lesson(name) is not None:
            with timing(task.work, name):
                stack.members[name] = member_type(name).fit(task).member
    shares = [1 / len(stack.members)] * len(stack.members)
    stack.mixture = Mixture(scales=shares, biases=[0], shares=shares)
    stack.description.target_state = task.target.with_unjudged_rule().state
    stack.description.is_judged = False
    if task.parts.has_chosen_rows:
        stack.description.random_rows = int(task.parts.is_random().sum())
    record_texts(stack, task)
    return {"leaderboard": {}}


def _fit_each(names: list[str], judge: Judge) -> dict[str, Fitted]:
    """The first of the stack is fitted last, so that the others can teach it."""
    task = judge.task
    tried = {}
    for name in reversed(names):
        with timing(task.work, name):
            tried[name] = judge.scored(member_type(name).fit(task))
        if tried[name].member.teaches:
            task = replace(task, teacher=tried[name])
    for name in task.settings.extra_members:
        tried[name] = judge.doubted(tried[name])
    return tried


def _peers(name: str, kept: Members, tried: Members) -> Members:
    """A member with folds is judged beside the others that have folds, if a teacher is among them."""
    teachers = [other for other, fitted in kept.items() if fitted.member.teaches]
    if tried[name].held_out_scores is None or not teachers:
        return kept
    return {other: fitted for other, fitted in kept.items() if fitted.held_out_scores is not None}


def _is_better(judge: Judge, members: Members, name: str, refined: Fitted, title: str) -> bool:
    gain = judge.gain(members, {**members, name: refined})
    is_better = gain.mean > gain.standard_error
    log.info("validation %s the %s", "prefers" if is_better else "does not clearly prefer", title)
    return is_better
