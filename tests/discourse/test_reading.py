import random
import re
import tarfile
from itertools import accumulate

import pyarrow as pa
import pytest

from docstrata.discourse.formats import ParsedText, to_rs3, to_rsd
from docstrata.discourse.reading import read_trees
from docstrata.discourse.relation_names import known_relation
from docstrata.discourse.relations import NUCLEARITIES, RELATIONS
from docstrata.discourse.tree import Node, Tree, tree_table
from docstrata.system.errors import UserError
from docstrata.system.schemas import TREES
from docstrata.text.tokenize import tokenize
from studies.parser import gum
from studies.parser.brackets import read_tree
from tests.damage import surviving_results

AWKWARD = (
    "Fish & chips 🐟 were\tgood,\x00 #1 although <b>{{x}}</b>\nwas\u2028on it \uffff.<br />Go now, please!"
)


def read(folder, **texts):
    return read_words(folder, list(texts), tokenize(texts.values())["words"].to_pylist())


def read_words(folder, names, words):
    [rows] = read_trees(folder, [pa.table({"id": names})], [pa.table({"words": words})])
    return rows


def rsd(*edus):
    """From each EDU's text, head and relation."""
    lines = (
        f"{n}\t{text}\t0\t_\t_\t_\t{head}\t{label}\t_\t_\n" for n, (text, head, label) in enumerate(edus, 1)
    )
    return "".join(lines)


def rs3(body):
    kinds = '<rel name="List" type="multinuc"/><rel name="cause" type="rst"/>'
    return f"<rst><header><relations>{kinds}</relations></header><body>{body}</body></rst>"


def random_tree(generator, n_tokens):
    starts = [0, *sorted(generator.sample(range(1, n_tokens), generator.randrange(12)))]
    edges, nodes = list(range(len(starts) + 1)), []
    while len(edges) > 2:
        middle = generator.randrange(1, len(edges) - 1)
        label = generator.choice(NUCLEARITIES), generator.choice(RELATIONS[1 : generator.choice([3, None])])
        nodes.append(Node(*edges[middle - 1 : middle + 2], *label))
        del edges[middle]
    return Tree(starts, nodes)


def written(write, tree):
    [tokens] = tokenize([AWKWARD]).to_pylist()
    return write(ParsedText.align(AWKWARD, tokens["starts"], tokens["ends"], tree)).encode()


@pytest.mark.parametrize(("suffix", "write"), [("rs3", to_rs3), ("rsd", to_rsd)])
def test_what_is_written_reads_back(tmp_path, caplog, suffix, write):
    generator = random.Random(0)
    trees = [random_tree(generator, 20) for _ in range(40)]
    for row, tree in enumerate(trees):
        (tmp_path / f"{row}.{suffix}").write_bytes(written(write, tree))
    rows = read(tmp_path, **{str(row): AWKWARD for row in range(40)})
    assert pa.Table.from_pylist(rows, TREES) == tree_table(trees) and not caplog.text


@pytest.mark.parametrize(("suffix", "out"), [("rs3", "trees"), ("rsd", "trees.rsd")])
def test_the_commands_output_reads_back(cli, parser, tmp_path, suffix, out):
    texts = ["We left, because it rained. It was cold.", "Good food.", "If you go, ask for tea.<br />We did."]
    (tmp_path / "in.txt").write_text("\n".join(texts))
    assert not cli(
        "parse", tmp_path / "in.txt", "--lines", "--format", suffix, "--out", tmp_path / out
    ).status
    # The files are named by rows from 1, so ids from 0 name the wrong ones.
    rows = read(tmp_path / out, **{str(row): text for row, text in enumerate(texts)})
    assert rows == parser.parse(tokenize(texts)).to_pylist()


def test_gums_own_files_give_the_trees_that_the_parser_learns_from(archives, tmp_path, caplog):
    if not (archives / gum.ARCHIVE.filename).exists():
        pytest.skip(f"needs {gum.ARCHIVE.filename} in DOCSTRATA_DATA")
    sources = {}
    with tarfile.open(archives / gum.ARCHIVE.filename, "r|gz") as archive:
        for member in archive:
            if match := re.search(r"rst/(rstweb|dependencies|lisp_nary)/(GUM_news_\w+)\.\w+$", member.name):
                content = archive.extractfile(member).read()
                if match[1] == "lisp_nary":
                    sources[match[2]] = content.decode()
                else:
                    (tmp_path / match[1]).mkdir(exist_ok=True)
                    (tmp_path / match[0].removeprefix("rst/")).write_bytes(content)
    words = [" ".join(re.findall(r"\(text _!(.*)_!\)", source)).split(" ") for source in sources.values()]
    expected = tree_table(map(read_tree, sources.values())).to_pylist()
    assert len(expected) > 20
    for kind in ("rstweb", "dependencies"):
        assert read_words(tmp_path / kind, list(sources), words) == expected
    assert not caplog.text


def test_a_file_is_found_by_name_then_by_text_or_not_at_all(tmp_path, caplog):
    (tmp_path / "pos").mkdir()
    files = {"pos/a": "causal", "pos_b": "mode", "pos/c": "topic", "spare": "purpose"}
    for name, relation in files.items():
        (tmp_path / f"{name}.rsd").write_text(rsd(("Go", 0, "ROOT"), ("home", 1, relation)))
    (tmp_path / "other.rsd").write_text(rsd(("Stay", 2, "context"), ("here", 0, "ROOT")))
    (tmp_path / "._other.rsd").write_bytes(b"\xff")
    texts = dict.fromkeys(["pos/c.txt", "pos/b", "pos/a"], "Go home") | {"d": "Stay here", "e": "No file"}
    *rows, missing = read(tmp_path, **texts)
    assert [set(row["relations"]) - {"root"} for row in rows] == [
        {"topic"},
        {"mode"},
        {"causal"},
        {"context"},
    ]
    assert missing is None and "no document took: 1, such as 'spare.rsd'" in caplog.text


def test_another_tokenizers_spelling_is_tolerated(tmp_path):
    edus = ["`` i ca n't , ''", "she said < br / >", "-LRB- at the cafe\u0301 -RRB- -- twice ..."]
    (tmp_path / "a.rsd").write_text(
        rsd((edus[0], 0, "ROOT"), (edus[1], 1, "attribution"), (edus[2], 2, "list_m"))
    )
    text = "“I can’t,” she said<br />(at the café)—twice…"
    [row], [words] = read(tmp_path, a=text), tokenize([text])["words"].to_pylist()
    assert [words[start] for start in row["edu_starts"]] == ["“", "she", "("]
    assert row["nuclearity"] == ["nucleus", "satellite", "nucleus"]


@pytest.mark.parametrize(
    ("heads", "merged"), [((2, 0, 2), [-1, 0]), ((0, 1, 2), [-1, 0]), ((3, 3, 0), [1, -1])]
)
def test_an_edu_inside_one_of_our_tokens_is_merged(tmp_path, caplog, heads, merged):
    (tmp_path / "a.rsd").write_text(rsd(*zip(["sun", "set", "came"], heads, ["mode"] * 3, strict=True)))
    [row] = read(tmp_path, a="sunset came")
    assert (row["edu_starts"], row["heads"]) == ([0, 1], merged) and "merged" in caplog.text


def test_many_nuclei_hang_from_the_leftmost_and_several_roots_are_joined(tmp_path, caplog):
    body = (
        '<segment id="9" parent="5" relname="cause">a</segment>'
        + "".join(
            f'<segment id="{n}" parent="5" relname="list">{text}</segment>' for n, text in enumerate("bcd")
        )
        + '<segment id="3">e</segment><group id="5" type="multinuc"/><group id="6" type="span"/>'
    )
    (tmp_path / "a.rs3").write_text(rs3(body))
    [row] = read(tmp_path, a="a b c d e")
    assert row["heads"] == [1, -1, 1, 1, 1] and "several roots" in caplog.text
    assert row["relations"] == ["causal", "root", "joint", "joint", "joint"]


def test_a_deep_tree_needs_no_recursion(tmp_path):
    body = "".join(
        f'<segment id="{n + 1}" parent="{n or ""}" relname="cause">a</segment>' for n in range(3000)
    )
    (tmp_path / "a.rs3").write_text(rs3(body))
    assert read_words(tmp_path, ["a"], [["a"] * 3000])[0]["heads"] == list(range(-1, 2999))


def test_relation_names(tmp_path, caplog):
    names = {
        "adversative-concession": "adversative",
        "elaboration-object-attribute-e": "elaboration",
        "Consequence-s-e": "causal",
        "Same-Unit": "same-unit",
        "same_unit": "same-unit",
        "Topic-Shift": "joint",
        "Topic-Comment": "topic",
        "TextualOrganization": "organization",
        "root": None,
    }
    assert {name: known_relation(name) for name in names} == names
    (tmp_path / "a.rsd").write_text(rsd(("a", 0, "ROOT"), ("b", 1, "whim_r"), ("c", 1, "whim_m")))
    assert read(tmp_path, a="a b c")[0]["relations"] == ["root", "elaboration", "joint"]
    assert re.search("unknown relations.*1, such as 'whim'", caplog.text)


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
REFUSALS = {
    "cycle": ("a.rsd", rsd(("Go", 2, "mode"), ("home", 1, "mode"))),
    "cycle runs through '1'": ("a.rs3", rs3('<segment id="1" parent="1" relname="cause">Go home</segment>')),
    "'7', which is missing": ("a.rsd", rsd(("Go home", 7, "mode"))),
    "used twice": ("a.rsd", rsd(("Go", 0, "ROOT")) * 2),
    "line 1 has too few columns": ("a.rsd", "1\tGo home\n"),
    "no nucleus": (
        "a.rs3",
        rs3('<segment id="1" parent="2" relname="cause">Go home</segment><group id="2"/>'),
    ),
    "has 'goaway' for 'gohome'": ("a.rsd", rsd(("Go away", 0, "ROOT"))),
    "has '' for 'gohome'": ("a.rsd", ""),
    "no tree in": ("b.rsd", rsd(("Go away", 0, "ROOT"))),
    "no .rs3 or .rsd files": ("a.txt", "Go home"),
    "damaged XML": ("a.rs3", rs3("<segment>")),
    "no <body>": ("a.rs3", "<html/>"),
    "DOCTYPE": (
        "a.rs3",
        f'<!DOCTYPE rst [<!ENTITY e0 "a">{ENTITIES}]>' + rs3('<segment id="1">&e9;</segment>'),
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_file_is_refused(tmp_path, message):
    name, content = REFUSALS[message]
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=re.escape(message)):
        read(tmp_path, a="Go home")


@pytest.mark.parametrize(("suffix", "write"), [("rs3", to_rs3), ("rsd", to_rsd)])
def test_a_damaged_file_gives_a_sound_tree_or_a_one_line_error(tmp_path, suffix, write):
    sound = written(write, random_tree(random.Random(5), 20))
    words = tokenize([AWKWARD])["words"].to_pylist()
    rows = surviving_results(
        tmp_path / f"a.{suffix}", sound, lambda: read_words(tmp_path, ["a"], words)[0], 120
    )
    assert rows
    for starts, heads, relations, _ in map(dict.values, rows):
        assert starts == sorted({0, *starts}) and starts[-1] < len(words[0])
        assert heads.count(-1) == relations.count("root") == 1 and set(relations) <= set(RELATIONS)
        for edu in range(len(heads)):
            assert -1 in accumulate(heads, lambda place, _, heads=heads: heads[place], initial=edu)


def test_rs3_in_isanlp_rsts_manner_is_read(tmp_path):
    """Its groups have the type that suits their parent's relation, and its text is not escaped."""
    (tmp_path / "a.rs3").write_text(
        rs3(
            '<segment id="0" parent="5" relname="List">Tea & cake came,</segment>'
            '<segment id="1" parent="5" relname="List">and cost <5</segment>'
            '<segment id="2" parent="5" relname="cause">as we ate</segment>'
            '<segment id="3" parent="6" relname="span">and left</segment>'
            '<segment id="4" parent="3" relname="cause">for home.</segment>'
            '<group id="5" type="span" parent="7" relname="span"/>'
            '<group id="7" type="multinuc" parent="8" relname="List"/>'
            '<group id="6" type="span" parent="8" relname="List"/><group id="8" type="span"/>'
        )
    )
    [row] = read(tmp_path, a="Tea & cake came, and cost <5 as we ate and left for home.")
    assert row["heads"] == [-1, 0, 0, 0, 3]
    assert row["relations"] == ["root", "joint", "causal", "joint", "causal"]
    assert row["nuclearity"] == ["nucleus", "nucleus", "satellite", "nucleus", "satellite"]
