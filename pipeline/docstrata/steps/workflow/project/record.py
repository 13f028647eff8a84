"""Record what a run's settings came to, in a file that git keeps with each experiment."""

from docstrata.config.resolve import flatten, read_params
from docstrata.config.sections import ModelSettings
from docstrata.config.workspace import Workspace
from docstrata.members.registry import member_names
from docstrata.stack.files import MANIFEST
from docstrata.system.storage import read_json, write_json


def write_record(work: Workspace) -> None:
    """Write the values in params.yaml, those after the presets and the budget, and the model's members."""
    params = read_params(work.root / "params.yaml")
    model = ModelSettings.model_validate(read_json(work.model / MANIFEST)["model"])
    record = {
        "asked": {key: value for key, value in params.items() if value is not None},
        "resolved": flatten(work.planned("report")),
        "members": list(member_names(model)),
    }
    write_json(work.metrics / "settings.json", record)
