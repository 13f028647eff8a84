import sys

import pytest

from docstrata.system.errors import UserError
from studies.scale import Cost, measure, passage_table, table

REVIEWS = [
    {"id": str(row), "text": " ".join(f"{row}-{word}" for word in range(row)), "label": "a", "part": part}
    for row, part in enumerate(["train", "test"] * 50)
]


def test_a_larger_corpus_only_adds_training_passages_and_no_word_is_used_twice():
    small, large = (passage_table(REVIEWS, size, 10).to_pylist() for size in (20, 200))
    added = [row for row in large if row not in small]
    assert len(added) == len(large) - len(small) == 180
    assert {row["split"] for row in added} == {"train"}
    words = [word for row in large for word in row["text"].split()]
    assert len(set(words)) == len(words) == 10 * len(large)
    assert all(row["split"] == REVIEWS[int(row["review"])]["part"] for row in large)


def test_more_passages_than_the_reviews_hold_are_refused():
    with pytest.raises(UserError, match="only 225 passages"):
        passage_table(REVIEWS, 226, 10)


def test_a_failed_stage_gives_no_figure(tmp_path):
    with pytest.raises(UserError, match="failed"):
        measure([sys.executable, "-c", "raise SystemExit(2)"], tmp_path)


def test_a_fixed_cost_is_not_multiplied():
    costs = [{"parse": Cost(60 + 10, 1)}, {"parse": Cost(60 + 100, 2)}]
    assert table(50_000, 500_000, costs).endswith(f"| 70 | 1.00 | 160 | 2.00 | {(60 + 730) / 60:.1f} |")
