"""Cut sentences where they may change sides, for a model that has no parser.

N-grams and an encoder read no units, so these cuts change no prediction and no word's contribution.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from docstrata.members.inputs.documents import Documents

FEWEST_WORDS = 2  # on each side of a cut, not counting the word of contrast
# By language, the words that open a contrasting clause. Those after the bar may also open the sentence, as
# in "Although it rained, we stayed", where the comma ends the clause.
CONTRASTS = {
    "en": "but however except | although though whereas while despite",
    "de": "aber sondern jedoch | obwohl wenngleich",
    "es": "pero sino | aunque",
    "fr": "mais cependant pourtant | quoique malgré",
    "it": "ma però tuttavia | sebbene benché nonostante",
    "nl": "maar | hoewel ondanks",
    "pt": "mas porém contudo | embora apesar",
}


def in_clauses(documents: Documents, language: str) -> Documents:
    """Documents whose units were sentences. In any other language, only a semicolon cuts."""
    turns, _, concessions = (set(part.split()) for part in CONTRASTS.get(language, "").partition("|"))
    encoded, starts, lengths, counts = documents.encoded, [], [], []
    for document, words in enumerate(documents.tokens["words"].to_pylist()):
        sentences = encoded.unit_tokens[slice(*encoded.unit_offsets[document : document + 2])].tolist()
        own = [
            first + cut
            for first, after in pairwise([*sentences, len(words)])
            for cut in _openings([word.lower() for word in words[first:after]], turns, concessions)
        ]
        places = encoded.word_tokens[slice(*encoded.word_offsets[document : document + 2])]
        starts += own
        lengths += np.diff(np.searchsorted(places, own), append=len(places)).tolist()
        counts.append(len(own))
    clauses = replace(
        encoded,
        unit_lengths=np.array(lengths, np.int32),
        unit_tokens=np.array(starts, np.int32),
        heads=np.full(len(starts), -1, np.int32),
        relations=encoded.relations[:1].repeat(len(starts)),  # every sentence is a root
        document_lengths=np.array(counts, np.int64),
    )
    return Documents(documents.tokens, clauses, documents.encodings)


def _openings(sentence: list[str], turns: set[str], concessions: set[str]) -> Iterator[int]:
    """The first token of each clause."""
    contrasts = turns | concessions
    counted = np.cumsum([0, *(word not in contrasts and any(map(str.isalnum, word)) for word in sentence)])
    yield (start := 0)
    for place, (before, word) in enumerate(pairwise(sentence), 1):
        is_conceded = before == "," and start == 0 and sentence[0] in concessions
        shorter_side = min(counted[place] - counted[start], counted[-1] - counted[place])
        if (word in contrasts or before == ";" or is_conceded) and shorter_side >= FEWEST_WORDS:
            yield (start := place)
