"""Fit each member, keep those that pay their way, and weigh them."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from docstrata.config.presets import WITHOUT_NETWORK
from docstrata.config.resolve import flatten
from docstrata.config.sections import ModelSettings, TrainSettings
from docstrata.config.timing import timing
from docstrata.config.workspace import Workspace
from docstrata.members.base import Fitted, Task
from docstrata.members.encoder.member import EncoderMember
from docstrata.members.history import one_epoch
from docstrata.members.registry import member_names, member_type
from docstrata.stack.cascade import choose_exits
from docstrata.stack.edits import looks_edited
from docstrata.stack.limits import record_limits
from docstrata.stack.stack import Stack
from docstrata.stack.trials import Trials
from docstrata.stack.weighing import Judge, Members, in_folds
from docstrata.system.runtime import process_rank
from docstrata.system.schemas import VALIDATION
from docstrata.targets.evaluation.metrics import Metric
from docstrata.targets.evaluation.summary import STACK
from docstrata.targets.mixture import Mixture

TUNED = "tuned encoder"

log = logging.getLogger(__name__)


def fit_members(stack: Stack, task: Task) -> dict[str, Any]:
    """Give the stack the members that pay their way, and their weights. Return the history."""
    judge, names, tried = Judge(task), member_names(task.settings), dict[str, Fitted]()
    for name in reversed(names):  # the network comes last, so that the n-grams can teach it
        with timing(task.work, name):
            tried[name] = judge.scored(member_type(name).fit(replace(task, teacher=tried.get("ngrams"))))
    for name in task.settings.extra_members:
        tried[name] = judge.doubted(tried[name])
    kept = {name: tried[name] for name in names}
    if (
        task.work.settings("train", ModelSettings).tune_encoder is True
        and "encoder" in kept
        and not process_rank()
    ):
        kept["encoder"] = _better_encoder(judge, _encoders_peers(kept), tried)
    for name in filter(kept.__contains__, _optional_members(task.work)):
        if not judge.pays(name, kept if name == "network" else _encoders_peers(kept)):
            log.info("the %s is dropped, since what it adds does not pay for its cost in prediction", name)
            del kept[name]
    stack.members = {name: fitted.member for name, fitted in kept.items()}
    _describe_members(stack, task.work)
    _calibrate(stack, judge, kept)
    return _renamed(_history(stack, judge, kept, tried), task.target.metric)


def _calibrate(stack: Stack, judge: Judge, members: Members) -> None:
    """Give the stack its weights, its thresholds, its cascade and its promises."""
    task = judge.task
    trials = Trials.of(task.parts, in_folds(members))
    scores, truth = judge.held_out(members, in_folds(members))
    by_name = dict(zip(members, scores, strict=True))

    logits = judge.weigh(members).logits(*scores)
    target = task.target.settled(logits, truth)
    errors = target.doubts(pa.table(target.columns(logits)), trials.cells)
    distinct = trials.distinct(trials.unseen)
    edited = looks_edited(errors[distinct], trials.reserved[distinct])
    trusted = trials.reserved if edited else np.ones(len(truth), bool)
    if edited:
        log.warning(
            "The table seems to have been edited after `review`. The model learns from all its rows, but its "
            "scores and promises rest on the fifth that `review` never lists."
        )

    def weigh(chosen: Members) -> Mixture:
        mixture = judge.weigh(chosen)
        if edited:
            flattered = mixture.logits(*(by_name[name][trusted] for name in chosen))
            mixture = mixture.then(task.target.calibrate([flattered], truth[trusted], [1]))
        return _balanced(mixture, judge, chosen)

    stack.description.edited = edited
    stack.mixture = weigh(members)
    logits = stack.mixture.logits(*scores)
    target = task.target.settled(logits[trusted], truth[trusted]).with_rare_thresholds(logits, truth)
    stack.description.target_state = target.state
    cheap = [(list(chosen), weigh(chosen)) for chosen in _cheap_stacks(members) if task.settings.cascade]
    stack.description.cascade, cascaded = choose_exits(target, logits, truth, by_name, cheap)
    if not process_rank():
        record_limits(stack, task, trials, logits, cascaded)


def _balanced(mixture: Mixture, judge: Judge, members: Members) -> Mixture:
    task = judge.task
    is_balanced = task.work.settings("train", TrainSettings).class_weights == "balanced"
    # A network or a linear baseline has learnt the balance already.
    needs_balance = is_balanced and members.keys() - {"network", "linear"}
    return task.target.balanced(mixture, judge.truth) if needs_balance else mixture


def _cheap_stacks(members: Members) -> list[Members]:
    """The cheapest member, then the two cheapest, and so on, up to the encoder."""
    costs = {name: each.member.prediction_cost for name, each in members.items()}
    limits = sorted({cost for cost in costs.values() if cost < costs.get("encoder", 0)})
    return [{name: members[name] for name in members if costs[name] <= limit} for limit in limits]


def _renamed(history: Any, metric: Metric) -> Any:
    if isinstance(history, list):
        return [_renamed(each, metric) for each in history]
    if isinstance(history, dict):
        return {metric.renamed(key): _renamed(value, metric) for key, value in history.items()}
    return history


def _history(stack: Stack, judge: Judge, kept: Members, tried: Members) -> dict[str, Any]:
    task = judge.task
    target, (logits, truth) = task.target, judge.logits(kept, False)
    history = {key: value for each in tried.values() for key, value in each.history.items()}
    if "epochs" not in history:
        history |= one_epoch(
            task, lambda rows: np.concatenate(list(map(stack.logits, task.documents(rows)))), logits
        )
    validation = target.validate(logits, truth)._asdict() | {"documents": len(truth)}
    for name, each in kept.items():
        assert each.validation_scores is not None
        validation[f"{name}_accuracy"], validation[f"{name}_loss"] = target.validate_calibrated(
            each.validation_scores, truth
        )
    error = (
        target.score(task.parts.labels(VALIDATION), target.answers(logits))
        .figures()
        .get("mean_absolute_error")
    )
    leaderboard = _leaderboard(judge, kept, tried, stack.mixture.shares) if len(tried) > 1 else {}
    history["validation"] = validation | {"mean_absolute_error": error}
    history["held_out"] = _held_out_score(stack, judge, kept)
    history["leaderboard"] = leaderboard
    return history


def _held_out_score(stack: Stack, judge: Judge, members: Members) -> dict[str, Any]:
    """It is of the documents that can judge the model, which are all but those that an edit flatters."""
    logits, truth = judge.logits(members, in_folds(members))
    if stack.description.edited:
        reserved = Trials.of(judge.task.parts, in_folds(members)).reserved
        logits = logits[reserved]
        truth = truth[reserved]
    return judge.target.validate(logits, truth)._asdict() | {"documents": len(truth)}


def _leaderboard(judge: Judge, kept: Members, tried: Members, shares: list[float]) -> dict[str, Any]:
    # By identity, since a tuned encoder is tried under one name and kept under another.
    weights = {id(each): share for each, share in zip(kept.values(), shares, strict=True)}
    rows = {
        name: judge.standing({name: each}) | {"weight": weights.get(id(each))} for name, each in tried.items()
    }
    ranked = sorted(rows.items(), key=lambda row: (row[1]["documents"], row[1]["accuracy"]), reverse=True)
    return {STACK: judge.standing(kept) | {"weight": 1.0}} | dict(ranked)


def _encoders_peers(members: Members) -> Members:
    """It is judged beside the n-grams alone, which have folds too, and which no later choice removes."""
    return {name: members[name] for name in ("ngrams", "encoder")} if "ngrams" in members else members


def _better_encoder(judge: Judge, members: Members, tried: dict[str, Fitted]) -> Fitted:
    from docstrata.members.encoder.tuning import fit_tuned

    frozen = members["encoder"].member
    assert isinstance(frozen, EncoderMember)
    with timing(judge.task.work, TUNED):
        tried[TUNED] = fit_tuned(frozen.encoder, judge.task)
    gain = judge.gain(members, {**members, "encoder": tried[TUNED]})
    is_better = gain.mean > gain.standard_error
    log.info("validation %s the fine-tuned encoder", "prefers" if is_better else "does not clearly prefer")
    return tried[TUNED] if is_better else members["encoder"]


def _optional_members(work: Workspace) -> list[str]:
    """Those of which the user set nothing."""
    asked = ModelSettings.model_validate(work.planned("train", with_decisions=False)["model"])
    is_optional = {"encoder": asked.encoder_is_optional, "network": asked.network == "auto"}
    return [name for name in is_optional if is_optional[name]]


def _describe_members(stack: Stack, work: Workspace) -> None:
    """Say which members the stack ended with, and record the settings that would give the same again."""
    description, encoder = stack.description, stack.member(EncoderMember)
    asked = flatten(work.planned("train", with_decisions=False))
    decided = {key: value for key, value in work.decided("train").items() if key not in WITHOUT_NETWORK}
    settled: dict[str, Any] = {"tune_encoder": encoder is not None and encoder.is_tuned}
    if encoder is None:
        settled |= {"encoder": "none", "encoder_pieces": "auto"}
        decided.pop("model.encoder_pieces", None)
    if description.model.network and not stack.members.keys() & {"network", "linear"}:
        settled |= {
            key.removeprefix("model."): value
            for key, value in WITHOUT_NETWORK.items()
            if key.startswith("model.")
        }
        description.trees, description.parser_credit, stack.parser_weights = "none", None, None
        decided = {key: value for key, value in decided.items() if not key.startswith("train.")}
    description.model = model = description.model.model_copy(update=settled)
    if asked["model.network"] == "auto":
        decided["model.network"] = model.network
    if asked["model.encoder"] == "auto":
        decided["model.encoder"] = model.encoder
    if asked["model.encoder"] != "none" and asked["model.tune_encoder"] == "auto":
        decided["model.tune_encoder"] = model.tune_encoder
    assert description.provenance is not None
    description.provenance["decided"] = dict(sorted(decided.items()))
