from collections import Counter
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from docstrata.config.sections import SplitSettings
from docstrata.corpus.splits import Membership, assign_parts, codes, stratified_sample
from docstrata.steps import split as step
from docstrata.system.errors import UserError
from docstrata.system.schemas import DOCUMENTS
from docstrata.system.storage import read_table, write_table


def split(labels, texts=None, groups=None, own_folds=None, parts=None, **settings):
    nothing = [None] * len(labels)
    documents = Membership(
        codes(labels),
        codes(range(len(labels)) if texts is None else texts),
        codes(nothing if groups is None else groups),
        np.array(own_folds or [-1] * len(labels)),
        np.array(parts or nothing, dtype=object),
    )
    return assign_parts(documents, SplitSettings(**settings)).tolist()


def test_a_split_is_stratified_and_seeded():
    labels = ["a"] * 700 + ["b"] * 200 + ["c"] * 100
    parts = split(labels)
    assert Counter(zip(parts, labels, strict=True)) == {
        (part, label): round(share * size)
        for part, share in (("train", 0.7), ("validation", 0.1), ("test", 0.2))
        for label, size in Counter(labels).items()
    }
    assert parts == split(labels) != split(labels, seed=1)


@given(st.integers(0, 1000))
def test_copies_and_groups_stay_together(seed):
    random = np.random.default_rng(seed)
    texts, groups = random.integers(2000, size=300).tolist(), random.integers(100, size=300).tolist()
    parts = split(random.integers(3, size=300).tolist(), texts, groups, seed=seed)
    for keys in (texts, groups):
        assert len(set(zip(keys, parts, strict=True))) == len(set(keys))


def test_folds_test_each_document_once_and_validate_elsewhere():
    runs = [split(["a", "b"] * 50, fold=fold, folds=5) for fold in range(5)]
    assert all(column.count("test") == 1 for column in zip(*runs, strict=True))
    assert all(Counter(run) == {"test": 20, "validation": 10, "train": 70} for run in runs)


def test_the_sources_own_parts_and_folds_are_kept():
    labels = ["a", "b"] * 20
    parts = split(labels, parts=["train"] * 20 + ["test"] * 20)
    assert parts[20:] == ["test"] * 20 and Counter(parts[:20]) == {"train": 18, "validation": 2}
    assert [part == "test" for part in split(labels, own_folds=[0] * 30 + [1] * 10, fold=1, folds=2)] == [
        False
    ] * 30 + [True] * 10


def test_an_unlabelled_copy_of_a_test_text_is_withheld():
    parts = split(
        ["a", "b"] * 10 + [None] * 2, [*range(20), 19, 99], parts=["train"] * 18 + ["test"] * 2 + [None] * 2
    )
    assert parts[20:] == ["withheld", "unlabelled"]


@pytest.mark.parametrize("seed", range(5))
def test_a_class_with_one_example_is_trained_on(seed):
    assert split(["rare"] + ["a", "b"] * 15, seed=seed)[0] == "train"


def test_unlabelled_rows_are_held_out_with_their_group():
    labels, parts = ["a", "b"] * 10 + [None] * 3, ["train"] * 16 + ["validation", "test"] * 2 + [None] * 3
    groups = [*range(20), 18, 19, 0]
    assert split(labels, groups=groups, parts=parts)[20:] == ["withheld", "withheld", "unlabelled"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"groups": [0] * 10 + [1] * 10}, "groups number 2"),
        ({"texts": [0] * 20}, "different texts number 1 in 20"),
        ({"parts": ["test"] * 20}, "split column holds out 20 of 20"),
        ({"validation": 0.79}, "only 20 labelled"),
    ],
)
def test_an_impossible_split_names_its_cause(table, cause):
    with pytest.raises(UserError, match=cause) as error:
        split(["a", "b"] * 10, **table)
    assert ("group" in str(error.value)) == ("groups" in table)


def test_a_sample_keeps_the_class_shares():
    strata = np.array([0] * 90 + [1] * 10)
    assert np.bincount(strata[stratified_sample(strata, 20, seed=0)]).tolist() == [18, 2]


def test_groups_that_the_sources_split_divides_are_counted(caplog):
    split(
        ["a", "b"] * 20,
        groups=[*range(30), *range(27, 37)],
        parts=["train"] * 30 + ["test"] * 10,
        validation=0.01,
        seed=1,
    )
    assert "in both train and test: 3" in caplog.text


def test_groups_can_be_ignored():
    labels, groups = ["a", "b"] * 50, [index // 10 for index in range(100)]
    assert split(labels, groups=groups) != split(labels)
    documents = Membership(codes(labels), np.arange(100), codes(groups), np.full(100, -1), np.full(100, None))
    assert assign_parts(documents, SplitSettings(groups=False)).tolist() == split(labels)


@pytest.fixture
def stable(tmp_path):
    """The step's part for each of these numbered rows."""

    def run(numbers, classes=2, group=lambda number: None, **chosen):
        rows = [{"text": f"text {n}", "label": f"c{n % classes}", "group": group(n)} for n in numbers]
        settings = SplitSettings(stable=True, **chosen)
        work = SimpleNamespace(
            table=lambda name: tmp_path / name, read_plan=lambda _: SimpleNamespace(split=settings)
        )
        write_table(work.table("documents"), pa.Table.from_pylist(rows, DOCUMENTS))
        step.run(work)
        return dict(zip(numbers, read_table(work.table("split"))["part"].to_pylist(), strict=True))

    return run


@pytest.mark.parametrize("chosen", [{}, {"fold": 9}, {"group": lambda number: f"g{number % 502}"}])
def test_a_row_keeps_its_part_as_the_table_grows(stable, chosen):
    before = stable(range(1000), **chosen)
    assert before.items() <= stable(range(1500)[::-1], **chosen).items()
    assert before != stable(range(1000), seed=1, **chosen)
    assert 70 < Counter(before.values())["validation"] < 130


@pytest.mark.parametrize("seed", range(3))
def test_small_classes_keep_their_shares_and_move_only_at_the_edges(stable, seed):
    before, after = stable(range(200), 4, seed=seed), stable(range(250), 4, seed=seed)
    assert Counter(part for row, part in before.items() if row % 4 == 0) == Counter(
        train=35, validation=5, test=10
    )
    moves = [{before[row], after[row]} for row in before if before[row] != after[row]]
    assert len(moves) < 15 and all("train" in move for move in moves)


def test_groups_of_mixed_labels_split_alike_in_any_order(stable):
    def group(number):
        return f"g{number // 2}"

    assert stable(range(90), 3, group) == stable(range(90)[::-1], 3, group)


def test_stable_folds_test_each_row_once(stable):
    runs = [stable(range(100), fold=fold, folds=5).values() for fold in range(5)]
    assert all(column.count("test") == 1 for column in zip(*runs, strict=True))
    assert all(Counter(run) == {"test": 20, "validation": 10, "train": 70} for run in runs)
