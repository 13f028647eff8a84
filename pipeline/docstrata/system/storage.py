"""Read and write Parquet in row groups, and JSON. A half-made file never has its final name."""

import errno
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from docstrata.system.errors import UserError

SHARD_ROWS = 500
_PRIVATE = 0o600
_NO_ARRAYS = (2).to_bytes(8, "little") + b"{}"  # the length of the header, and the header
_PARQUET: dict[str, Any] = {"compression": "zstd", "write_page_checksum": True}


@contextmanager
def reporting_full_disk(path: Path) -> Iterator[None]:
    """Turn a full disk or an exceeded quota into a UserError that names `path`."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise UserError(f"there is no room to write {path}; free some space, and run again") from None


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path, which takes `path`'s place and its permissions if the block succeeds.

    Only its owner can read the scratch file. With `private`, that stays so.
    """
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        with reporting_full_disk(path):
            yield path
        return
    target = Path(os.path.realpath(path))  # a link, such as /dev/stdout, stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with reporting_full_disk(path):
            scratch.unlink(missing_ok=True)
            scratch.touch(exist_ok=False)
            usual_mode = stat.S_IMODE(scratch.stat().st_mode)
            _set_mode(scratch, _PRIVATE)
            yield scratch
            if private:
                _set_mode(scratch, _PRIVATE)
            elif target.exists():
                copy_permissions(target, scratch)
            else:
                _set_mode(scratch, usual_mode)
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the owner, group, mode and access list of `old`, so that it gains no reader."""
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    with suppress(OSError):
        shutil.copystat(old, new)  # for the access list
        new.touch()
    with suppress(OSError, AttributeError):  # Windows has no owners, and only root may give a file away
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    if new.stat().st_gid != status.st_gid:
        mode &= ~stat.S_IRWXG
    _set_mode(new, mode)


def _set_mode(path: Path, mode: int) -> None:
    with suppress(OSError):  # some file systems, such as FAT, have no modes
        path.chmod(mode)


@contextmanager
def scratch_folder(parent: Path | None) -> Iterator[Path]:
    """Yield a private folder in `parent`, or else in the system's temporary folder, and then remove it.

    If a kill leaves it, its name shows it to be scrap.
    """
    with (
        reporting_full_disk(parent or Path(tempfile.gettempdir())),
        tempfile.TemporaryDirectory(".partial", ".", parent) as name,
    ):
        yield Path(name)


def remove(path: Path) -> None:
    """Delete a file or a whole folder, if there is one."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_scratch(folder: Path) -> None:
    """Delete what a killed process left of `replacing` and `scratch_folder`."""
    for path in list(folder.rglob(".*.partial")):
        remove(path)


@contextmanager
def table_writer(path: Path, schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends tables to a Parquet file, which appears when the block succeeds."""
    with replacing(path) as scratch, pq.ParquetWriter(scratch, schema, **_PARQUET) as writer:

        def write(table: pa.Table) -> None:
            if len(table):
                writer.write_table(table, row_group_size=SHARD_ROWS)

        yield write


def write_table(path: Path, table: pa.Table) -> None:
    """Write a whole table as Parquet, with checksums that show later damage."""
    with replacing(path) as scratch:
        pq.write_table(table, scratch, **_PARQUET)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        # With pre_buffer, Arrow keeps all that it has read until the file is closed.
        with pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False) as file:
            yield file
    except (FileNotFoundError, PermissionError):
        raise
    except (pa.ArrowInvalid, OSError, UnicodeError) as error:
        reason = " ".join(str(error).split())[:100]
        raise UserError(f"{path} is damaged ({reason}); delete it, and make it again") from None


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    """Read a whole Parquet file, or raise a UserError if it is damaged."""
    with _opened(path) as file:
        return file.read(columns)


def read_shards(path: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Yield SHARD_ROWS rows at a time, so that the shards of two row-aligned files pair up."""
    with _opened(path) as file:
        schema = file.schema_arrow
        held = pa.schema([schema.field(name) for name in columns or schema.names]).empty_table()
        for batch in file.iter_batches(SHARD_ROWS, columns=columns, use_threads=False):
            held = pa.concat_tables([held, pa.Table.from_batches([batch])])
            if len(held) >= SHARD_ROWS:
                yield held.slice(0, SHARD_ROWS).combine_chunks()
                held = held.slice(SHARD_ROWS)
        if len(held):
            yield held.combine_chunks()


def read_selected(path: Path, selected: Any, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Yield each shard's rows for which the boolean array `selected` is true."""
    for index, shard in enumerate(read_shards(path, columns)):
        start = index * SHARD_ROWS
        yield shard.filter(selected[start : start + SHARD_ROWS])


def count_rows(path: Path) -> int:
    """Count a Parquet file's rows from its footer, without reading them."""
    with _opened(path) as file:
        return file.metadata.num_rows


def count_tokens(shards: Iterable[pa.Table]) -> int:
    """Count the tokens in shards of the token table, which need only the column `starts`."""
    return sum(len(chunk.flatten()) for shard in shards for chunk in shard["starts"].chunks)


def write_json(path: Path, value: Any) -> None:
    """Replace a file with the value's `json_bytes`."""
    write_bytes(path, json_bytes(value))


def json_bytes(value: Any) -> bytes:
    """Encode a value as indented JSON in UTF-8, with a last line break."""
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def table_bytes(table: pa.Table) -> bytes:
    """Encode a table as `write_table` would store it."""
    stream = pa.BufferOutputStream()
    pq.write_table(table, stream, **_PARQUET)
    return stream.getvalue().to_pybytes()


def write_bytes(path: Path, content: bytes | None) -> None:
    """Replace a file. None writes a safetensors file with no arrays, for a step that is not needed."""
    if content is None:
        content = _NO_ARRAYS
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read_json(path: Path) -> Any:
    """Read JSON as UTF-8, whatever the system's encoding."""
    return json.loads(path.read_text(encoding="utf-8"))


def content_hash(path: Path) -> str:
    """Return the SHA-256 of a file, or of a folder's names and contents."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        listing = [(file.relative_to(path).as_posix(), content_hash(file)) for file in files]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
