import subprocess
import sys

import pyarrow as pa
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from docstrata.discourse.parser import CPU_BATCH_TOKENS, Parser
from docstrata.discourse.relations import RELATIONS
from docstrata.discourse.sections import LONGEST_SECTION
from docstrata.discourse.weights import SHIPPED_WEIGHTS
from docstrata.system.errors import UserError
from docstrata.system.schemas import TREES
from docstrata.text.tokenize import tokenize

REVIEWS = [
    "Although the room was small, we slept well. The owner said that breakfast starts at seven.",
    "Fine.",
    "",
    "I bought this kettle to replace one that leaked.\n\nIt boils fast, but the lid sticks. Again? No!",
    "?!",
    "   ",
    "zxqv blorf wug",
    "the plot drags because nobody edited it , and if you stay until the end , you will regret it . " * 12,
]


def assert_is_a_tree(tree, n_tokens):
    starts, heads = tree["edu_starts"], tree["heads"]
    assert len(starts) == len(heads) == len(tree["relations"]) == len(tree["nuclearity"])
    if not n_tokens:
        assert starts == []
        return
    assert starts[0] == 0 and starts[-1] < n_tokens and starts == sorted(set(starts))
    assert set(tree["relations"]) <= set(RELATIONS)
    assert [relation == "root" for relation in tree["relations"]] == [head == -1 for head in heads]
    children = {edu: [] for edu in range(-1, len(heads))}
    for edu, head in enumerate(heads):
        children[head].append(edu)
    assert len(children[-1]) == 1
    reached = list(children[-1])
    for edu in reached:
        reached += children[edu]
    assert len(reached) == len(heads)


def test_every_row_gets_a_tree(parser):
    tokens = tokenize(REVIEWS)
    trees = parser.parse(tokens)
    assert trees.schema == TREES
    for tree, words in zip(trees.to_pylist(), tokens["words"], strict=True):
        assert_is_a_tree(tree, len(words))
    assert parser.parse(tokens[:0]).num_rows == 0


def test_a_one_clause_review_is_one_edu(parser):
    assert parser.parse(tokenize(["The room was very clean."])).to_pylist() == [
        {"edu_starts": [0], "heads": [-1], "relations": ["root"], "nuclearity": ["nucleus"]}
    ]


@pytest.mark.parametrize("alter", [str, str.lower])
@pytest.mark.parametrize(
    ("text", "heads", "relation"),
    [
        ("Although the room was small, we slept well.", [1, -1], "adversative"),
        ("If it rains, we will stay at home.", [1, -1], "contingency"),
        ("She said that the train was late.", [1, -1], "attribution"),
        ("We left early because the music was too loud.", [-1, 0], "causal"),
    ],
)
def test_plainly_marked_relations_are_found(parser, alter, text, heads, relation):
    (tree,) = parser.parse(tokenize([alter(text)])).to_pylist()
    assert tree["heads"] == heads
    assert set(tree["relations"]) == {"root", relation}


def test_a_tree_does_not_depend_on_its_neighbours(parser):
    tokens = tokenize(REVIEWS)
    alone = [parser.parse(tokens[row : row + 1]).to_pylist()[0] for row in range(len(REVIEWS))]
    copies = 2 + CPU_BATCH_TOKENS // sum(map(len, tokens["words"]))
    assert parser.parse(pa.concat_tables([tokens] * copies)).to_pylist() == alone * copies


@pytest.mark.parametrize(
    ("text", "least_edus"),
    [
        ("and then the film went on because nobody stopped it " * 5000, 50_000 // LONGEST_SECTION),
        ("item\n\n" * 5000, 5000),
        ("!" * 20_000, 1),
        ("a" * 100_000, 1),
    ],
    ids=["no full stop", "5000 EDUs", "exclamation marks", "one word"],
)
def test_extreme_documents_are_read_in_bounded_batches(parser, text, least_edus):
    tokens = tokenize([text])
    sizes = []
    with parser.network.token_lstm.register_forward_hook(lambda _, inputs, states: sizes.append(len(states))):
        (tree,) = parser.parse(tokens).to_pylist()
    assert_is_a_tree(tree, len(tokens["words"][0]))
    assert len(tree["heads"]) >= least_edus
    assert max(sizes) < CPU_BATCH_TOKENS + LONGEST_SECTION


def test_given_edus_are_kept(parser):
    tokens = tokenize([REVIEWS[0], "word " * 5000])
    given = [[0, 2, 3, 11], list(range(0, 5000, 70))]
    assert [tree.edu_starts for tree in parser.trees(tokens, given)] == given


def test_the_shipped_file_is_small_and_survives_a_round_trip(parser, tmp_path):
    assert SHIPPED_WEIGHTS.stat().st_size <= 5_000_000
    assert {weight.dtype for weight in load_file(SHIPPED_WEIGHTS).values()} == {torch.float16}
    parser.save(tmp_path / "copy.safetensors")
    assert (tmp_path / "copy.safetensors").read_bytes() == SHIPPED_WEIGHTS.read_bytes()


def test_loading_leaves_the_random_state_alone():
    before = torch.get_rng_state()
    Parser.load(SHIPPED_WEIGHTS)
    assert torch.equal(torch.get_rng_state(), before)


def with_bias(path, bias):
    with safe_open(SHIPPED_WEIGHTS, framework="pt") as file:
        save_file({**load_file(SHIPPED_WEIGHTS), "boundary_output.bias": bias}, path, file.metadata())


@pytest.mark.parametrize(
    "write",
    [
        lambda path: None,
        lambda path: path.write_text("not weights"),
        lambda path: path.write_bytes(SHIPPED_WEIGHTS.read_bytes()[:-1000]),
        lambda path: save_file({"weight": torch.ones(2)}, path),
        lambda path: with_bias(path, torch.ones(3)),
        lambda path: with_bias(path, torch.full((2,), torch.nan)),
    ],
    ids=["missing", "text", "truncated", "another model", "wrong shape", "not finite"],
)
def test_a_bad_weights_file_is_the_users_error(tmp_path, write):
    write(tmp_path / "bad.safetensors")
    with pytest.raises(UserError, match=r"bad\.safetensors"):
        Parser.load(tmp_path / "bad.safetensors")


def test_labels_and_the_weights_path_need_no_heavy_import():
    code = "import sys, docstrata.discourse.relations, docstrata.discourse.weights; print(*sys.modules)"
    source = SHIPPED_WEIGHTS.parents[3]
    modules = subprocess.run(
        [sys.executable, "-c", code], cwd=source, capture_output=True, text=True, check=True
    )
    assert not {"torch", "pyarrow", "numpy"} & set(modules.stdout.split())
