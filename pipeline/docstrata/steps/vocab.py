"""The vocabulary, from training and unlabelled text only, and the statistics of HAN's data table."""

import logging

import numpy as np
import pyarrow.compute as pc

from docstrata.config.sections import VocabSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN, UNLABELLED, VALIDATION
from docstrata.system.storage import read_selected, write_json
from docstrata.targets import target_of
from docstrata.text.vocabulary import UNKNOWN_INDEX, Vocabulary

log = logging.getLogger(__name__)


def run(work: Workspace) -> None:
    parts, tokens = Parts(work), work.table("tokens")
    text = read_selected(tokens, parts.rows(TRAIN, UNLABELLED), ["words"])
    vocabulary = Vocabulary.build(text, work.settings("vocab", VocabSettings))
    is_read = work.decided("vocab").get("model.network", True)  # the other members need no vocabulary
    if is_read and len(vocabulary) == 1:
        raise UserError(
            "no word is common enough to be kept; lower vocab.min_count, or check the text and its language"
        )
    vocabulary.save(work.table("vocabulary"))

    counts = vocabulary.table["count"].to_numpy()
    unknown_share = float(counts[UNKNOWN_INDEX] / counts.sum())
    if is_read:
        size = f"{len(vocabulary) - 1:,}"
        log.info("vocabulary: %s words; %.1f%% of tokens are unknown", size, 100 * unknown_share)
    labelled = read_selected(tokens, parts.rows(TRAIN, VALIDATION, TEST), ["sentence_starts", "starts"])
    sentences, words = np.hstack(
        [[pc.list_value_length(column).to_numpy() for column in shard] for shard in labelled]
    )
    statistics = {
        "classes": len(target_of(parts).labels),
        "documents": len(words),
        "parts": parts.counts(),
        "mean_sentences": round(float(sentences.mean()), 1),
        "max_sentences": int(sentences.max()),
        "mean_words": round(float(words.mean()), 1),
        "max_words": int(words.max()),
        "vocabulary": len(vocabulary) - 1,
        "unknown_share": round(unknown_share, 4),
    }
    write_json(work.metrics / "data.json", statistics)
