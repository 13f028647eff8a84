import io
import tarfile
from collections import Counter

import pyarrow.parquet as pq
import pytest

from docstrata.config.resolve import resolve
from docstrata.config.workspace import Workspace
from docstrata.corpus.datasets import small
from docstrata.steps import download, plan, split
from docstrata.system.errors import UserError


def prepared(folder, chosen):
    work = Workspace(folder, folder)
    plan.run(work, resolve(chosen))
    download.run(work)
    split.run(work)
    documents = pq.read_table(work.table("documents")).to_pydict()
    return documents | {"part": pq.read_table(work.table("split"))["part"].to_pylist()}


def needs(archives, archive):
    if not (archives / archive.filename).exists():
        pytest.skip(f"needs {archive.filename} in DOCSTRATA_DATA")


def test_the_default_data_needs_no_download(tmp_path):
    documents = prepared(tmp_path, {})
    counts = Counter(documents["part"])
    assert [counts["train"], counts["validation"], counts["test"]] == pytest.approx([5000, 800, 2200], abs=2)
    assert Counter(documents["label"]) == {"negative": 4000, "positive": 4000, None: 17_000}
    pairs = list(zip(documents["text"], documents["part"], strict=True))
    learned = {text for text, part in pairs if part in ("train", "unlabelled")}
    assert not learned & {text for text, part in pairs if part == "test"}


def test_imdb_names_each_reviews_film(archives):
    needs(archives, small.IMDB)
    table = small.read_imdb().select(["label", "part", "group"]).to_pylist()
    assert set(Counter((row["part"], row["label"]) for row in table if row["label"]).values()) == {12_500}
    train, test = ({row["group"] for row in table if row["part"] == part} for part in ("train", "test"))
    assert len(train) > 3000 and len(train & test) == 1


def test_movies_has_its_own_folds(archives, tmp_path):
    needs(archives, small.MOVIES)
    documents = prepared(tmp_path, {"data.name": "movies", "split.fold": 3})
    tested = [name for name, part in zip(documents["id"], documents["part"], strict=True) if part == "test"]
    assert Counter(name[:7] for name in tested) == {"neg/cv3": 100, "pos/cv3": 100}


def test_debates_has_a_document_per_speaker_and_bill(archives, tmp_path):
    needs(archives, small.DEBATES)
    assert Counter(prepared(tmp_path, {"data.name": "debates"})["part"]) == {
        "train": 1175,
        "validation": 113,
        "test": 411,
    }


def test_a_local_archive_is_checked_by_its_content(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCSTRATA_DATA", str(tmp_path))
    path = tmp_path / small.MOVIES.filename
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("txt_sentoken/pos/cv000_1.txt"), io.BytesIO())
    with pytest.raises(UserError, match="holds"):
        small.read_movies()
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(UserError, match="damaged"):
        small.read_movies()
