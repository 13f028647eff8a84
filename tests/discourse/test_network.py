import numpy as np
import pyarrow as pa
import torch

from docstrata.discourse.decoding import MOST_CANDIDATES, split_top_down
from docstrata.discourse.features import (
    COHESION,
    DOCUMENT_BREAK,
    LAST_MENTION,
    NEXT_MENTION,
    SHAPE,
    bucket,
    featurize,
)
from docstrata.discourse.layers import WindowedLSTM


def test_windowed_lstm_equals_a_loop_over_windows():
    torch.manual_seed(0)
    layer = WindowedLSTM(3, 4, window=5, context=2)
    lengths = [1, 5, 13, 6]
    inputs = torch.randn(sum(lengths), 3)
    expected = []
    for sequence in inputs.split(lengths):
        padded = torch.cat([torch.zeros(2, 3), sequence, torch.zeros(7, 3)])
        windows = [layer.lstm(padded[start : start + 9])[0][2:7] for start in range(0, len(sequence), 5)]
        expected.append(torch.cat(windows)[: len(sequence)])
    torch.testing.assert_close(layer(inputs, np.array(lengths)), torch.cat(expected))


def test_level_by_level_decoding_equals_recursion():
    # Few distinct scores, so that there are ties.
    scores = np.random.default_rng(0).integers(0, 4, size=(41, 41, 41))

    def recurse(start, end):
        if end - start < 2:
            return []
        middle = max(range(start + 1, end), key=lambda middle: scores[start, middle, end])
        return [*recurse(start, middle), *recurse(middle, end), (start, middle, end)]

    spans = split_top_down(
        lambda candidates: scores[candidates], np.array([0, 17, 18]), np.array([17, 18, 40])
    )
    assert list(zip(*spans, strict=True)) == recurse(0, 17) + recurse(18, 40)


def test_decoding_a_list_of_thousands_scores_a_bounded_number_of_splits_per_edu():
    n_scored = []

    def prefer_the_first(candidates):
        n_scored.append(len(candidates.middle))
        return -candidates.middle

    spans = split_top_down(prefer_the_first, np.array([0]), np.array([5000]))
    assert sorted(spans.middle) == list(range(1, 5000))
    assert sum(n_scored) < 5000 * MOST_CANDIDATES


def features_of(*documents):
    words = [document.split() for document in documents]
    breaks = np.concatenate([[DOCUMENT_BREAK] + [0] * (len(each) - 1) for each in words])
    return featurize(pa.array([word for each in words for word in each]), breaks, {"the": 1})


def test_repetition_links_content_words_inside_one_document():
    features = features_of("the Film , the films end", "film")
    assert features[:, NEXT_MENTION].tolist() == bucket(np.array([0, 3, 0, 0, 0, 0, 0])).tolist()
    assert features[:, LAST_MENTION].tolist() == bucket(np.array([0, 0, 0, 0, 3, 0, 0])).tolist()
    assert features[:, COHESION].tolist() == bucket(np.array([0, 0, 1, 1, 1, 0, 0])).tolist()


def test_informal_and_typographic_spellings_read_as_plain_ones():
    informal, plain = features_of("n’t “ !!!!! ..... … 1987"), features_of("n't \" !! ... ... 2001")
    assert informal[:, : SHAPE + 1].tolist() == plain[:, : SHAPE + 1].tolist()
