"""A vector for each vocabulary word."""

import pyarrow as pa

from docstrata.config.sections import EmbedSettings, VocabSettings
from docstrata.schemas import TRAIN, UNLABELLED, VECTORS
from docstrata.steps.parts import Parts
from docstrata.storage import read_selected, write_table
from docstrata.text.vectors import random_vectors, read_vectors, train_fasttext
from docstrata.text.vocabulary import Vocabulary
from docstrata.workspace import Workspace


def run(work: Workspace) -> None:
    settings = work.settings("embed", EmbedSettings)
    vocabulary = Vocabulary.load(work.table("vocabulary"), work.settings("embed", VocabSettings))
    if settings.path is not None:
        vectors = read_vectors(work.locate(settings.path), vocabulary, settings)
    elif settings.source == "fasttext":
        text = read_selected(work.table("tokens"), Parts(work).rows(TRAIN, UNLABELLED), ["words"])
        vectors = train_fasttext(text, vocabulary, settings)
    else:
        vectors = random_vectors(len(vocabulary), settings)
    rows = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    write_table(work.table("vectors"), pa.table([vocabulary.table["word"], rows], schema=VECTORS))
