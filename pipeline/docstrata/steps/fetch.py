"""The encoder that suits the language and the target. No cache holds this, so a failure is retried."""

import logging

from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import stored_target
from docstrata.members.encoder.sources import ENGLISH, MULTILINGUAL, prepare
from docstrata.system.errors import UserError
from docstrata.system.storage import write_json
from docstrata.targets import TARGETS

log = logging.getLogger(__name__)


def run(work: Workspace) -> None:
    planned, layers = work.planned("budget"), TARGETS[stored_target(work.table("documents"))].encoder_layers
    asked, export = planned["model"]["encoder"], None
    if asked == "auto":
        try:
            export = prepare(
                ENGLISH if planned["tokenize"]["language"] == "en" else MULTILINGUAL, None, layers
            )
        except UserError as error:
            if planned["model"]["tune_encoder"] is True:
                raise
            log.warning("%s. Going on without the encoder, which costs accuracy on a small table", error)
    elif asked != "none":
        export = prepare(asked, work.locate(asked), layers)
    write_json(work.fetched, {"export": export})
