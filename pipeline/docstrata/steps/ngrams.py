"""The n-gram model, and its out-of-fold scores, by which the stack weighs it."""

import numpy as np
import safetensors.numpy

from docstrata.config.timing import timed
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import COPY_SET, Parts
from docstrata.members.inputs import blocks
from docstrata.members.ngrams.model import NgramModel
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.system.storage import count_tokens, read_selected, write_bytes
from docstrata.targets import target_of
from docstrata.text.privacy import NearCopies

# On a larger corpus, character n-grams take much memory and add little.
MOST_DOCUMENTS_FOR_CHARACTERS = 5000
MOST_TOKENS_FOR_CHARACTERS = 2_000_000


@timed("ngrams")
def run(work: Workspace) -> None:
    """Write the model and its scores. Both files are empty for a preset that has no n-gram member."""
    settings = work.read_plan("ngrams").model
    model_file = None
    scores_file = None
    if settings.fusion:
        model, held_out = fit_ngrams(work, Parts(work), bool(settings.ngram_search))
        model_file = model.to_bytes()
        if held_out is not None:
            scores_file = safetensors.numpy.save({"scores": held_out})
    write_bytes(work.arrays("ngrams"), model_file)
    write_bytes(work.arrays("ngram_scores"), scores_file)


def fit_ngrams(work: Workspace, parts: Parts, search: bool) -> tuple[NgramModel, np.ndarray | None]:
    """Return the model, and its scores of the held-out documents unless the corpus is too large for folds."""
    # These import scikit-learn, which takes a second.
    from docstrata.members.ngrams.fit_in_blocks import fit_in_blocks
    from docstrata.members.ngrams.fit_in_folds import C_GRID, fit_in_folds

    path = work.table("tokens")
    rows = parts.rows(TRAIN, VALIDATION)
    target = target_of(parts)
    copies = NearCopies.find(read_selected(path, rows, ["words"]), parts.column(COPY_SET)[rows])
    n_tokens = count_tokens(read_selected(path, rows, ["starts"]))
    if n_tokens > blocks.BLOCK_TOKENS:
        train = blocks.training_blocks(work, parts)
        validation = read_selected(path, parts.rows(VALIDATION), ["words"])
        return fit_in_blocks(train, validation, target.truth(parts, VALIDATION), target, copies), None

    tokens = list(read_selected(path, rows, ["words"]))
    truth = target.truth(parts, TRAIN, VALIDATION)
    is_small = len(truth) <= MOST_DOCUMENTS_FOR_CHARACTERS and n_tokens <= MOST_TOKENS_FOR_CHARACTERS
    c_grid = C_GRID if search else ()
    return fit_in_folds(tokens, truth, parts.folds(), target, copies, c_grid, characters=search and is_small)
