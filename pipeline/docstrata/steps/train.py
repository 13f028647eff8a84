"""Fit the model's members, weigh them, and write a model folder and the learning curve."""

import logging
from collections.abc import Callable
from dataclasses import replace

from docstrata.config.sections import TrainSettings
from docstrata.config.timing import seconds_by_member
from docstrata.config.workspace import Workspace
from docstrata.members.history import Epoch
from docstrata.members.registry import member_names
from docstrata.stack.fitting import empty_stack
from docstrata.stack.folder import write_model
from docstrata.stack.selection import fit_members
from docstrata.system.runtime import choose_device, flushing_denormals, process_rank
from docstrata.system.storage import write_json
from docstrata.targets.evaluation.summary import format_leaderboard
from docstrata.text.splitter import stored_splitter

log = logging.getLogger(__name__)


@flushing_denormals()
def run(work: Workspace, on_epoch: Callable[[Epoch], None] | None = None) -> None:
    stack, task = empty_stack(work, choose_device())
    # Only networks share their work among processes.
    if process_rank() and "network" not in member_names(task.settings):
        return
    stack.splitter = stored_splitter(work.data)
    history = fit_members(stack, replace(task, on_epoch=on_epoch))
    if not process_rank():
        write_model(stack, work.model)
        write_json(work.data / "history.json", history)
        if history["leaderboard"]:
            log.info(
                "\n%s\n",
                format_leaderboard(history["leaderboard"], seconds_by_member(work), task.target.metric),
            )
        decided = stack.description.provenance["decided"] if stack.description.provenance else {}
        if decided and work.settings("train", TrainSettings).time != "auto":
            pairs = (
                f"-S {key}={str(value).lower() if isinstance(value, bool) else value}"
                for key, value in decided.items()
            )
            log.info(
                "To repeat this run on any machine, give these in place of the time: %s", " ".join(pairs)
            )
