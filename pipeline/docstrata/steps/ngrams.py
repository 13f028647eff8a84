"""The n-gram model, and its out-of-fold scores, by which the stack weighs it."""

import safetensors.numpy

from docstrata.config.sections import ModelSettings
from docstrata.config.timing import timed
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.system.storage import write_bytes


@timed("ngrams")
def run(work: Workspace) -> None:
    settings = work.settings("ngrams", ModelSettings)
    if not settings.fusion:
        write_bytes(work.arrays("ngrams"), None)
        write_bytes(work.arrays("ngram_scores"), None)
        return
    from docstrata.members.ngrams.fit_in_folds import fit_ngrams  # scikit-learn takes a second to import

    model, held_out = fit_ngrams(work, Parts(work), bool(settings.ngram_search))
    write_bytes(work.arrays("ngrams"), model.to_bytes())
    scores = None if held_out is None else safetensors.numpy.save({"scores": held_out})
    write_bytes(work.arrays("ngram_scores"), scores)
