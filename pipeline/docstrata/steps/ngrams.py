"""The n-gram model that is fused with the network, fitted on training rows only."""

from docstrata.config.sections import ModelSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.inputs.blocks import training_blocks
from docstrata.system.schemas import VALIDATION
from docstrata.system.storage import read_selected, write_bytes


def run(work: Workspace) -> None:
    if not work.settings("ngrams", ModelSettings).fusion:
        write_bytes(work.arrays("ngrams"), None)
        return
    from docstrata.members.ngram_fitting import fit_ngram_model  # scikit-learn takes a second to import

    parts = Parts(work)
    validation = read_selected(work.table("tokens"), parts.rows(VALIDATION), ["words"])
    truth = parts.class_indices(VALIDATION)
    model = fit_ngram_model(training_blocks(work, parts), validation, truth, len(parts.classes()))
    write_bytes(work.arrays("ngrams"), model.to_bytes())
