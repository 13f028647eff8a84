"""Where the vectors of users' texts are kept, and what happens when that place fails."""

import sqlite3
import stat
from contextlib import closing

import numpy as np
import pytest

import docstrata
from docstrata.members.encoder import window_cache
from docstrata.members.encoder.reading import GRAPH
from docstrata.members.encoder.window_cache import FILE_NAME, WindowCache, open_window_cache
from docstrata.system.storage import content_hash
from docstrata.text.tokenize import tokenize
from tests.corpora import reviews

TEXTS, LABELS = reviews(60)


@pytest.fixture(scope="module")
def tokens():
    return tokenize(TEXTS)


def encoded(encoder, tokens, folder):
    """The vectors, and the number of windows that were reused."""
    with open_window_cache(folder, encoder.files[GRAPH]) as cache:
        return encoder.vectors(tokens, cache), cache and cache.windows_reused


def test_the_cache_gives_the_same_vectors_and_keeps_encoders_apart(encoder, tokens, tmp_path, monkeypatch):
    expected = encoder.vectors(tokens)
    monkeypatch.setattr(WindowCache, "seconds_saved", 0)
    np.testing.assert_array_equal(encoded(encoder, tokens, tmp_path)[0], expected)
    monkeypatch.setattr(encoder, "states", None)
    np.testing.assert_array_equal(encoded(encoder, tokens, tmp_path)[0], expected)
    assert WindowCache.seconds_saved > 0
    ones = np.ones(2, np.float32)
    with open_window_cache(tmp_path, b"another") as cache:
        assert cache.provide(encoder.windows(TEXTS[0])[0].pieces, lambda _: ones) is ones


def test_the_oldest_vectors_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(window_cache, "MOST_ON_DISK", 3)
    with open_window_cache(tmp_path, b"graph") as cache:
        for piece in (1, 2, 3, 4, 2, 3, 4, 1):
            cache.provide(np.array([piece]), np.float32)
    assert cache.windows_reused == 3


def test_only_training_keeps_vectors_and_only_for_their_owner(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCSTRATA_CACHE", str(tmp_path))
    model = docstrata.train(TEXTS, LABELS, settings={"model.encoder": tiny})
    [path] = tmp_path.rglob(FILE_NAME)
    assert (stat.S_IMODE(path.parent.stat().st_mode), stat.S_IMODE(path.stat().st_mode)) == (0o700, 0o600)
    before = content_hash(tmp_path)
    unseen = reviews(5, seed=3)[0]
    model.predict_by_member(unseen)
    model.explain_all(unseen)
    model.vectors(unseen)
    assert content_hash(tmp_path) == before


def test_python_keeps_no_vectors_on_disk(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    docstrata.train(TEXTS, LABELS, settings={"model.encoder": tiny})
    assert list(tmp_path.rglob(GRAPH)) and not list(tmp_path.rglob("*.sqlite"))


def overwrite_header(content, _):
    return b"x" * 100 + content[100:]


def overwrite_pages(content, _):
    return content[:4096] + b"\xff" * (len(content) - 4096)


def cut_short(content, _):
    return content[: len(content) // 2]


def change_a_vector(content, vector):
    return content.replace(vector, vector[::-1])


@pytest.mark.parametrize("damage", [overwrite_header, overwrite_pages, cut_short, change_a_vector])
def test_damage_costs_one_warning_and_the_next_run_starts_afresh(encoder, tokens, tmp_path, caplog, damage):
    expected, _ = encoded(encoder, tokens, tmp_path)
    path = tmp_path / FILE_NAME
    with closing(sqlite3.connect(path)) as store:
        [vector] = store.execute("select vector from windows").fetchone()
    path.write_bytes(damage(path.read_bytes(), vector))
    for _ in range(3):
        vectors, reused = encoded(encoder, tokens, tmp_path)
        np.testing.assert_array_equal(vectors, expected)
    assert len(caplog.records) == 1 and reused >= len(TEXTS)


def test_a_lock_costs_one_warning_and_loses_nothing(encoder, tokens, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(window_cache, "LOCK_SECONDS", 0.01)
    expected, _ = encoded(encoder, tokens, tmp_path)
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as other_run:
        other_run.execute("begin exclusive")
        np.testing.assert_array_equal(encoded(encoder, tokens, tmp_path)[0], expected)
    assert encoded(encoder, tokens, tmp_path)[1] >= len(TEXTS)
    assert len(caplog.records) == 1 and "locked" in caplog.text


def test_a_full_disk_costs_one_warning(encoder, tokens, tmp_path, caplog):
    path = tmp_path / FILE_NAME
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as store:
        store.execute("pragma max_page_count = 3")  # SQLite then fails as it does on a full disk
        vectors = encoder.vectors(tokens, WindowCache(store, path, encoder.files[GRAPH]))
    np.testing.assert_array_equal(vectors, encoder.vectors(tokens))
    assert len(caplog.records) == 1 and "full" in caplog.text


def test_a_folder_that_cannot_be_made_costs_one_warning(encoder, tokens, tmp_path, caplog):
    (tmp_path / "file").touch()
    vectors, _ = encoded(encoder, tokens, tmp_path / "file" / "vectors")
    np.testing.assert_array_equal(vectors, encoder.vectors(tokens))
    assert len(caplog.records) == 1
