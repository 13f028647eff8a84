import json
from xml.etree import ElementTree

import pytest

from docstrata.cli.parse import Conversion, Format, parse
from docstrata.system.errors import UserError
from tests.text.samples import SENTENCES

TEXTS = ["If it rains, we will stay at home.", "", "Tea & cake."]


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "reviews.csv"
    path.write_text("id,body\n" + "".join(f'{row},"{text}"\n' for row, text in enumerate(TEXTS)))
    return path


def test_json_has_a_line_for_each_row_in_order(table, capsys):
    parse(table, text=["body"])
    documents = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [document["row"] for document in documents] == [1, 2, 3]
    assert [" ".join(edu["text"] for edu in document["edus"]) for document in documents] == TEXTS


def test_a_text_file_is_one_document_unless_read_by_lines(tmp_path, capsys):
    path = tmp_path / "review.txt"
    path.write_text(f"{TEXTS[0]}\n{TEXTS[2]}\n")
    parse(path, Format.RS3)
    assert len(ElementTree.fromstring(capsys.readouterr().out).findall("body/segment")) == 3
    parse(path, Format.RSD, out=tmp_path / "trees.rsd", lines=True)
    assert [len(block.splitlines()) for block in (tmp_path / "trees.rsd").read_text().split("\n\n")] == [2, 1]


def test_several_rs3_documents_go_into_a_folder(table, tmp_path):
    for out in (None, tmp_path / "trees.rs3"):
        with pytest.raises(UserError, match="name a folder with --out"):
            parse(table, Format.RS3, out=out, text=["body"])
    parse(table, Format.RS3, out=tmp_path / "trees", text=["body"])
    assert sorted(path.name for path in (tmp_path / "trees").iterdir()) == ["1.rs3", "2.rs3", "3.rs3"]
    assert ElementTree.parse(tmp_path / "trees/3.rs3").findtext("body/segment") == TEXTS[2]


@pytest.mark.parametrize(
    ("codes", "warning"),
    [("en", None), ("de", "the text is in German"), ("en en fr", "some of the text is in French")],
)
def test_another_language_is_named_in_a_warning(tmp_path, caplog, codes, warning):
    path = tmp_path / "reviews.txt"
    path.write_text("\n".join(" ".join(SENTENCES[code]) for code in codes.split()), encoding="utf-8")
    parse(path, lines=True)
    assert [message.partition(",")[0] for message in caplog.messages if "English" in message] == [
        warning
    ] * bool(warning)


def test_dependencies_are_lis_unless_yoshidas_are_asked_for(cli, tmp_path):
    path = tmp_path / "review.txt"
    path.write_text("We left because the room was cold and the bed was hard.")

    def heads(*options):
        rows = cli("parse", path, "--format", "rsd", *options).out.splitlines()
        edus = json.loads(cli("parse", path, *options).out)["edus"]
        assert [int(row.split("\t")[6]) - 1 for row in rows] == [edu["head"] for edu in edus]
        return [edu["head"] for edu in edus]

    assert heads() == [-1, 0, 1]
    assert heads("--conversion", "yoshida") == [-1, 0, 0]
    with pytest.raises(UserError, match="rs3 holds no dependencies"):
        parse(path, Format.RS3, conversion=Conversion.YOSHIDA)


def test_the_input_is_never_overwritten(table):
    with pytest.raises(UserError, match="overwrite"):
        parse(table, out=table, text=["body"])


def test_other_weights_are_read(table):
    with pytest.raises(UserError, match="damaged"):
        parse(table, weights=table, text=["body"])
