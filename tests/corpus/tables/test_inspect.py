import json

import pytest
import typer
from typer.testing import CliRunner

from docstrata.cli.inspect import inspect
from docstrata.system.errors import UserError


@pytest.fixture
def run(tmp_path):
    def run(content, *arguments):
        (tmp_path / "a.csv").write_text(content, encoding="utf-8")
        app = typer.Typer()
        app.command()(inspect)
        return CliRunner().invoke(app, [str(tmp_path / "a.csv"), *arguments], catch_exceptions=False).stdout

    return run


def test_json_report(run):
    content = "a,b,c\nGood,5,train\ngood,5.0,test\nBad,1,train\n?!,1,test\nMaybe,,\n"
    report = json.loads(run(content, "--json", "--text", "a", "--label", "b", "--split", "c"))
    assert (report["documents"], report["characters"], report["unlabelled"]) == (3, 11, 1)
    assert report["labels"] == {"1": 1, "5": 2}
    assert report["skipped"] == {"no words": 1}
    assert report["in_train_and_test"] == 1


def test_labels_are_never_markup_or_terminal_codes(run):
    shown = run("text,label\nGood,[/bold]\nBad,\x1b[2Jred\n")
    assert "[/bold]" in shown
    assert "\\x1b[2Jred" in shown


def test_one_class_is_a_problem_and_no_documents_is_an_error(run):
    assert "at least two classes" in run("text,label\nGood,pos\n")
    with pytest.raises(UserError, match="No row"):
        run("text,label\nGood,\n")
    with pytest.raises(UserError, match="has no rows"):
        run("id,text,tags\n")


def test_every_unused_column_is_named(run):
    content = "premise,hypothesis,n,label\n" + "The soup was cold when it came to us.,No,1,a\n" * 3
    assert json.loads(run(content, "--json"))["unused_columns"] == ["hypothesis", "n"]
    assert "Not used    'hypothesis', 'n'" in run(content)


@pytest.mark.parametrize("header", ["text,label", "Antwort,Urteil"])
def test_emoji_are_words(run, header):
    report = json.loads(run(f"{header}\n👍😊,pos\n❤️🎉,pos\n🇩🇪👎,neg\n😠🫠,neg\n© ?!,neg\n", "--json"))
    assert (report["labels"], report["skipped"]) == ({"neg": 2, "pos": 2}, {"no words": 1})


def test_the_layout_and_examples_show_a_reading_at_a_glance(cli, tmp_path):
    (file := tmp_path / "lines.txt").write_text(
        "__label__a __label__b One \x1b[2J text.\n__label__b Two.\n" + "__label__a Three.\n" * 9
    )
    shown = cli("inspect", file).out
    assert "Layout      fastText" in shown and "Target      several labels" in shown and "\x1b" not in shown
    assert '  Two.  ->  ["b"]' in shown and shown.count("->") == 3
