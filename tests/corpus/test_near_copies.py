"""Copies, near-copies and the rows of one author stay together, so that no score rewards recognising them."""

import json
import random
from itertools import combinations, pairwise

import numpy as np
import pytest

import docstrata
from docstrata.corpus.groups import choose_group, names_a_source
from docstrata.corpus.near_copies import CopyFinder
from tests.corpora import nonsense, write_csv

NGRAMS = ["-S", "model.encoder=none"]


def found(texts):
    finder = CopyFinder()
    for start in range(0, len(texts), 7):
        finder.add(texts[start : start + 7])
    return finder.copies()


def coin_flips(count, seed=0):
    return random.Random(seed).choices(["heads", "tails"], k=count)


def scores_of(folder):
    return json.loads((folder / "metrics.json").read_bytes())


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Ticket #4411: no refund", "ticket 90210 - No refund!"),
        ("Reset for ann@example.org failed", "Reset for bo@example.com failed"),
        ("Case INC20417 closed on 2024-01-03", "Case INC99001 closed on 3/2/23"),
        ("See https://example.org/a today", "See https://example.org/b?c=1 today"),
        (
            "Dear team, is there a fee for this? Regards, Ann Lee",
            "Hi Bo!\nIs there a fee for this?\n\nThanks",
        ),
        ("订单12345已发货", "订单678已发货"),
    ],
)
def test_texts_that_differ_in_a_number_an_address_or_a_greeting_are_near_copies(first, second):
    assert found([first, second]).n_near_copies() == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The room was good", "The room was bad"),
        ("12345", "67890"),
        ("😀", "😡"),
        ("An mp3 file", "An mp4 file"),
    ],
)
def test_short_texts_that_mean_otherwise_are_not(first, second):
    assert found([first, second]).n_near_copies() == 0


def test_minhash_agrees_with_the_exact_similarity_in_any_order():
    generator = random.Random(0)
    texts = []
    for text in nonsense(40, words=40):
        words = text.split()
        texts += [
            text,
            " ".join(["Dear team", *words[:-1]]),
            " ".join(words[:14] + generator.sample(words, 26)),
        ]
    pairs = [set(pairwise(text.lower().split())) for text in texts]
    sets = found(texts).by_similarity
    for first, second in combinations(range(len(texts)), 2):
        similarity = len(pairs[first] & pairs[second]) / len(pairs[first] | pairs[second])
        assert not 0.4 < similarity < 0.85
        assert (sets[first] == sets[second]) == (similarity > 0.7)
    backwards = found(texts[::-1]).by_similarity[::-1]
    assert np.array_equal(sets[:, None] == sets, backwards[:, None] == backwards)


def test_near_copies_with_random_labels_score_as_chance_does(cli, tmp_path):
    rows = [
        (f"Ticket {1000 * copy + row}: {text}", label)
        for row, (text, label) in enumerate(zip(nonsense(150), coin_flips(150), strict=True))
        for copy in range(4)
    ]
    file = write_csv(tmp_path / "tickets.csv", ["text", "label"], rows)
    assert json.loads(cli("inspect", file, "--json").out)["near_copies"] == 450
    assert cli("train", file, "--out", tmp_path / "model", *NGRAMS).status == 0
    assert scores_of(tmp_path / "model")["accuracy"] < 0.75
    assert docstrata.load(tmp_path / "model").highest_precision < 0.6


def test_a_table_of_templates_trains_and_learns_every_one(caplog):
    templates = ["Disk {} is full", "Host {} is down", "Invoice {} is paid", "Refund {} was sent"]
    texts = [template.format(number) for number in range(40) for template in templates]
    labels = ["ops", "ops", "billing", "billing"]
    model = docstrata.train(texts, labels * 40, settings={"model.encoder": "none"})
    assert model.predict([template.format(977) for template in templates]) == labels
    assert "a few common templates: 160" in caplog.text


def test_a_class_of_one_template_is_split_only_if_most_classes_are():
    copies = found([f"Ticket {copy}: {text}" for text in nonsense(40) for copy in range(5)])
    one_class_each = np.arange(200) // 5
    assert len(np.unique(copies.sets(one_class_each))) == 200
    assert len(np.unique(copies.sets(one_class_each.clip(max=5)))) == 40


def test_a_repeating_customer_is_the_group_unless_declined(cli, tmp_path):
    signatures = nonsense(25, words=3, seed=1)
    labels = coin_flips(25)
    rows = [
        (f"{text} {signatures[row % 25]}", labels[row % 25], f"c{row % 25}")
        for row, text in enumerate(nonsense(500))
    ]
    file = write_csv(tmp_path / "mail.csv", ["text", "label", "customer_id"], rows)
    assert json.loads(cli("inspect", file, "--json").out)["group"] == "customer_id"
    assert "Group: 'customer_id'" in cli("train", file, "--out", tmp_path / "grouped", *NGRAMS).err
    assert docstrata.load(tmp_path / "grouped").highest_precision < 0.6
    assert scores_of(tmp_path / "grouped")["held_out_accuracy"] < 0.75
    assert "Group" not in cli("train", file, "--out", tmp_path / "plain", "--group", "none", *NGRAMS).err
    assert scores_of(tmp_path / "plain")["accuracy"] > 0.95


def test_names_of_people_and_threads_are_told_from_others():
    assert all(
        map(
            names_a_source, ["customer_id", "Author", "user.name", "Patient ID", "threadId", "From", "E-mail"]
        )
    )
    assert not any(
        map(names_a_source, ["customer_type", "user_rating", "id", "authority", "product", "date"])
    )


def test_a_column_is_no_group_if_it_cannot_fill_a_split():
    rows = np.arange(200)
    columns = {"unique": rows, "few": rows % 4, "one holds most": np.where(rows < 150, 0, rows)}
    assert choose_group(columns, rows % 2) is None
    assert choose_group({"as the class": rows % 20}, rows % 20) is None
    assert choose_group(columns | {"thread": rows // 2, "author": rows // 10}, rows % 2) == "author"


def test_groups_that_share_a_common_text_can_still_be_split():
    texts = ["Thanks a lot" if row < 20 else text for row, text in enumerate(nonsense(200))]
    groups = np.arange(200) % 20
    table = docstrata.out_of_fold(texts, coin_flips(200), groups=groups, settings={"model.encoder": "none"})
    assert len(table) == 200


def test_a_text_that_the_users_split_puts_on_both_sides_is_not_scored(cli, tmp_path):
    texts = nonsense(130)
    labels = coin_flips(130)
    rows = [(texts[row], labels[row], "train" if row < 100 else "test") for row in range(130)]
    rows += [(texts[row].upper(), labels[row], "test") for row in range(40)]
    file = write_csv(tmp_path / "split.csv", ["text", "label", "part"], rows)
    cli("train", file, "--split", "part", "--out", tmp_path / "model", *NGRAMS)
    scores = scores_of(tmp_path / "model")
    assert (scores["documents"], scores["left_out"]) == (30, 40)
