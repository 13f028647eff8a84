import csv
import io
import json
import sys

import pyarrow.parquet as pq
import pytest

import docstrata
from tests.corpora import QUICK, reviews, write_csv

SETTINGS = [f"-S{key}={value}" for key, value in QUICK.items()] + ["-Sreport.mistakes=0"]
GOOD, BAD = "The soup was superb.", "The waiter was rude."


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_train_prints_scores_beside_the_baselines_and_repeats_itself(
    cli, reviews_csv, model_folder, tmp_path
):
    result = cli("train", reviews_csv, "--out", tmp_path / "again", *SETTINGS)
    assert result.status == 0
    assert [line.split()[0] for line in result.out.splitlines()[:6]] == [
        str(json.loads((model_folder / "metrics.json").read_bytes())["documents"]),
        "strata",
        "its",
        "best",
        "NB-SVM",
        "majority",
    ]
    assert "'review'" in result.err and "'sentiment'" in result.err and "path" in result.err
    first, second = contents(model_folder), contents(tmp_path / "again")
    assert first.pop("report.html") and second.pop("report.html")
    assert first == second
    assert json.loads(first["metrics.json"])["accuracy"] >= 0.95


def test_test_rows_feed_nothing(cli, tmp_path):
    texts, labels = reviews(80)
    parts = ["train"] * 60 + ["test"] * 20
    for name, tested in (("a", texts[60:]), ("b", [f"zebra zebra crossing {row}" for row in range(20)])):
        path = write_csv(
            tmp_path / f"{name}.csv",
            ["text", "label", "part"],
            zip(texts[:60] + tested, labels, parts, strict=True),
        )
        assert (
            cli(
                "train", path, "--out", tmp_path / name, "--split", "part", "--model", "han-max", *SETTINGS
            ).status
            == 0
        )
    assert (tmp_path / "a/model.json").read_bytes() == (tmp_path / "b/model.json").read_bytes()


def test_train_counts_what_it_skips_and_reads_unlabelled_text(cli, tmp_path):
    texts, labels = reviews(60)
    odd = [
        ("", "pos"),
        ("?!", "neg"),
        ("xyzzy plugh", "pos"),
        ("quokka one", ""),
        ("quokka two", ""),
        (texts[0], " NEG"),
    ]
    table = [(*row, "train") for row in [*zip(texts, labels, strict=True), *odd]] + [
        (GOOD, "pos", "dev"),
        (BAD, "new", "test"),
    ]
    (tmp_path / "more.txt").write_text("wombat one\nwombat two\n")
    path = write_csv(tmp_path / "odd.csv", ["text", "label", "part"], table)
    result = cli(
        "train",
        path,
        "--out",
        tmp_path / "m",
        "--split",
        "part",
        "--model",
        "han",
        f"-Sdata.extra_text={tmp_path / 'more.txt'}",
        *SETTINGS,
    )
    for note in (
        "empty text: 1",
        "no words: 1",
        "only unknown words: 1",
        "one class",
        "more than one label: 1",
        "never saw",
    ):
        assert note in result.err
    assert {"quokka", "wombat"} <= set(pq.read_table(tmp_path / "m/vocabulary.parquet")["word"].to_pylist())
    assert "more than one label: 1" in (tmp_path / "m-mistakes.html").read_text(encoding="utf-8")


def test_train_harms_no_folder(cli, reviews_csv, model_folder, tmp_path):
    (tmp_path / "model.json").write_text('{"someone": "else"}')
    assert "not a docstrata model" in cli("train", reviews_csv, "--out", tmp_path).err
    assert contents(tmp_path) == {"model.json": b'{"someone": "else"}'}
    before = contents(model_folder)
    result = cli("train", reviews_csv, "--out", model_folder, *SETTINGS, "-Strain.lr=3e38", "--model", "han")
    assert result.status == 2 and "not finite" in result.err.splitlines()[-1]
    assert contents(model_folder) == before


def test_predict_gives_a_row_for_each_row(cli, model_folder, tmp_path):
    table = [
        ("=1+1", GOOD, "x"),
        ("-1", "", "x"),
        ("c", "?!", "x"),
        ("d", "xyzzy plugh", "x"),
        ("e", BAD, "x"),
    ]
    path = write_csv(tmp_path / "new.csv", ["ticket", "review", "label"], table)
    result = cli("predict", model_folder, path, "--keep", "ticket", "--keep", "label")
    found = rows(result.out)
    assert list(found[0]) == ["row", "label", "confidence", "p_neg", "p_pos", "note", "ticket", "input_label"]
    assert [(row["row"], row["note"]) for row in found] == [
        ("1", ""),
        ("2", "empty"),
        ("3", "empty"),
        ("4", "no known words"),
        ("5", ""),
    ]
    assert [found[0]["label"], found[4]["label"], found[0]["ticket"], found[1]["ticket"]] == [
        "pos",
        "neg",
        "'=1+1",
        "-1",
    ]
    assert float(found[0]["p_pos"]) == pytest.approx(
        docstrata.load(model_folder).predict_proba([GOOD])[0, 1], abs=1e-5
    )
    assert "'empty'" in result.err
    cli("predict", model_folder, path, "--keep", "ticket", "--out", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["ticket"][0].as_py() == "=1+1"
    assert cli("predict", model_folder, path, "--out", path).status == 2


def test_predict_reads_plain_text_and_standard_input(cli, model_folder, tmp_path, monkeypatch):
    (tmp_path / "note.txt").write_text(f"{GOOD}\n{BAD}\n")
    assert len(rows(cli("predict", model_folder, tmp_path / "note.txt").out)) == 1
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{GOOD}\n{BAD}".encode())))
    assert [row["label"] for row in rows(cli("predict", model_folder, "-", "--lines").out)] == ["pos", "neg"]


def test_evaluate_counts_an_unseen_label_as_wrong(cli, model_folder, tmp_path):
    table = [(GOOD, "POS "), (BAD, "neg"), (BAD, "pos"), (GOOD, "neutral"), (GOOD, "")]
    result = cli(
        "evaluate", model_folder, write_csv(tmp_path / "more.csv", ["text", "label"], table), "--json"
    )
    scores = json.loads(result.out)
    assert (scores["accuracy"], scores["documents"], scores["skipped"]) == (0.5, 4, {"no label": 1})
    assert "'neutral'" in result.err


def test_the_explanations_are_faithful(cli, model_folder, tmp_path):
    path = write_csv(tmp_path / "more.csv", ["text", "label"], zip(*reviews(60, seed=1), strict=True))
    falls = json.loads(cli("evaluate", model_folder, path, "--json", "--faithfulness").out)["faithfulness"]
    assert falls["top_fall"] > max(0.3, 4 * falls["random_fall"])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], [1, 2, 3, 4]),
        (["--rows", "4,1-2"], [1, 2, 4]),
        (["--limit", 1], [1]),
        (["--mistakes", "--rows", "1-3"], [3]),
        (["--mistakes", "--rows", 1], []),
    ],
)
def test_explain_chooses_documents(cli, model_folder, tmp_path, flags, expected):
    path = write_csv(
        tmp_path / "new.csv",
        ["review", "sentiment"],
        [(GOOD, "pos"), (BAD, "neg"), (GOOD, "neg"), ("", "pos")],
    )
    assert cli("explain", model_folder, path, "--out", tmp_path / "why.json", *flags).status == 0
    assert [each["row"] for each in json.loads((tmp_path / "why.json").read_bytes())] == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("explain MODEL FILE --out why.pdf", ".html or .json"),
        ("explain MODEL FILE --out why.json --rows 0", "count from 1"),
        ("explain MODEL FILE --out why.json --rows 999", "200 rows"),
        ("predict MODEL FILE --text body", "sentiment"),
        ("predict MODEL FILE --device tpu", "no device 'tpu'"),
        ("predict nowhere FILE", "not a model folder"),
        ("train FILE --out m --language qq", "unknown tokenize.language"),
        ("train missing.csv --out m", "missing.csv"),
        ("train FILE --out /dev/null/model", "not a writable folder"),
        ("train FILE --out m --model han -S model.name=han-max", "give one"),
        ("train . --out inside", "pass for a class"),
        ("init MODEL", "not empty"),
        ("ui", "no runs"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(
    cli, model_folder, reviews_csv, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    result = cli(
        *({"MODEL": model_folder, "FILE": reviews_csv}.get(word, word) for word in arguments.split())
    )
    assert result.status == 2 and result.out == ""
    assert result.err.splitlines()[-1].startswith("error: ") and message in result.err.splitlines()[-1]
    assert list(tmp_path.iterdir()) == []
