"""Export the encoder that suits the language and the target. This step always runs."""

import logging

from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import stored_target
from docstrata.members.encoder.sources import ENGLISH, MULTILINGUAL, prepare
from docstrata.system.errors import UserError
from docstrata.system.storage import remove, write_bytes, write_json
from docstrata.targets import TARGETS

SAMPLE = "imdb-sample"  # the built-in data set, which must train on a machine that cannot reach the hub

log = logging.getLogger(__name__)


def run(work: Workspace) -> None:
    """Leave the export in the workspace, or stop the run before it can make a weaker model."""
    settings = work.read_plan("budget")
    asked = settings.model.encoder
    remove(work.export)
    write_bytes(work.export / ".keep", b"")  # DVC cannot store an empty folder
    if asked == "none":
        write_json(work.fetched, {"export": None})
        return

    if asked == "auto":
        name = ENGLISH if settings.tokenize.language == "en" else MULTILINGUAL
        folder = None
    else:
        name = asked
        folder = work.locate(asked)
    target = TARGETS[stored_target(work.table("documents"))]
    try:
        key = prepare(name, folder, target.encoder_layers, work.export)
    except UserError as error:
        is_sample = work.read_plan("download").data.name == SAMPLE
        is_optional = asked == "auto" and settings.model.tune_encoder is not True
        if not (is_sample and is_optional):
            raise UserError(
                f"{error}. To train a weaker model without it, give -S model.encoder=none"
            ) from error
        log.warning("%s. The built-in sample goes on without the encoder, so its scores are lower", error)
        write_json(work.fetched, {"export": None, "missing_encoder": name})
        return
    write_json(work.fetched, {"export": key})
