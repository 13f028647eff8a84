"""Fit the model's members, weigh them, and write a model folder and the learning curve."""

from collections.abc import Callable
from dataclasses import replace

from docstrata.config.workspace import Workspace
from docstrata.stack.fitting import empty_stack, fit_members
from docstrata.stack.folder import write_model
from docstrata.system.runtime import choose_device, flushing_denormals, process_rank
from docstrata.system.storage import write_json
from docstrata.training.loop import Epoch


@flushing_denormals()
def run(work: Workspace, on_epoch: Callable[[Epoch], None] | None = None) -> None:
    stack, task = empty_stack(work, choose_device())
    if process_rank() and task.settings.recipe:  # only networks share their work among processes
        return
    history = fit_members(stack, replace(task, on_epoch=on_epoch))
    if not process_rank():
        write_model(stack, work.model)
        write_json(work.data / "history.json", history)
