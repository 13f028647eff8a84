"""Damaged files, a full disk, and work that stops midway."""

import os
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest

from docstrata.system.errors import UserError
from docstrata.system.parallel import map_shards
from docstrata.system.storage import (
    read_shards,
    read_table,
    replacing,
    table_writer,
    write_bytes,
    write_table,
)
from tests.damage import little_room

TABLE = pa.table({"number": np.random.default_rng(0).random(3000)})


@pytest.mark.parametrize("read", [read_table, lambda path: list(read_shards(path))])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: b"", lambda data: data[:900] + b"xx" + data[902:]]
)
def test_a_damaged_table_is_an_error(read, damage, tmp_path):
    write_table(path := tmp_path / "table.parquet", TABLE)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=r"table\.parquet is damaged"):
        read(path)


def write_in_shards(path):
    with table_writer(path, TABLE.schema) as write:
        write(TABLE)


@pytest.mark.parametrize(
    "write",
    [write_in_shards, lambda path: write_table(path, TABLE), lambda path: write_bytes(path, bytes(9000))],
)
def test_a_write_that_finds_no_room_leaves_the_old_file(write, tmp_path):
    (path := tmp_path / "output").write_text("old")
    with little_room(), pytest.raises(UserError, match="no room"):
        write(path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("output", "old")]


@pytest.mark.parametrize(("damaged", "redone"), [(None, [4, 5]), ("2.parquet", [2, 3, 4, 5])])
def test_stopped_work_goes_on_from_its_finished_shards(damaged, redone, tmp_path):
    shards, seen = [pa.table({"index": [index]}) for index in range(6)], []

    def run():
        return map_shards(
            lambda shard: seen.append(shard[0][0].as_py()) or shard, shards, 6, "", state=tmp_path
        )

    assert list(islice(run(), 4)) == shards[:4]
    if damaged:
        (tmp_path / damaged).write_bytes(b"PAR1")
    seen.clear()
    assert list(run()) == shards and seen == redone


def test_reading_in_shards_does_not_keep_what_it_has_read(tmp_path):
    table = pa.table({"value": np.random.default_rng(0).random(200_000)})
    with table_writer(tmp_path / "table.parquet", table.schema) as write:
        write(table)
    before = pa.total_allocated_bytes()
    assert (
        max(pa.total_allocated_bytes() - before for _ in read_shards(tmp_path / "table.parquet"))
        < table.nbytes / 4
    )


def test_a_link_is_written_through(tmp_path):
    (link := tmp_path / "link").symlink_to("file")
    write_bytes(link, b"new")
    assert link.is_symlink() and (tmp_path / "file").read_bytes() == b"new"


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o666])
def test_a_replaced_file_keeps_its_mode_and_is_private_while_it_is_written(mode, tmp_path):
    path = tmp_path / "output"
    path.write_text("old")
    path.chmod(mode)
    os.utime(path, (0, 0))
    with replacing(path) as scratch:
        scratch.write_text("new")
        assert scratch.stat().st_mode & 0o777 == 0o600
    assert path.stat().st_mode & 0o777 == mode and path.stat().st_mtime > 0


def test_a_new_file_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    write_table(tmp_path / "table.parquet", TABLE)
    assert (tmp_path / "table.parquet").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_private_file_does_not_take_the_old_files_readers(tmp_path):
    path = tmp_path / "page.html"
    path.write_text("old")
    path.chmod(0o644)
    with replacing(path, private=True) as scratch:
        scratch.write_text("new")
    assert path.stat().st_mode & 0o777 == 0o600
