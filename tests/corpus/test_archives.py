import gzip
import tarfile

import pytest

from docstrata.corpus.archives import member_texts
from docstrata.corpus.tables import limits
from docstrata.system.errors import UserError
from tests.corpus.packing import header, packed, tar
from tests.damage import surviving_results

FILES = {"set/a.txt": b"first", "set/b..c.txt": b"second"}
TEXTS = ["first", "second"]


@pytest.fixture
def read(tmp_path):
    def read(content=None):
        if content is not None:
            (tmp_path / "set.tgz").write_bytes(content)
        return [text for _, text in member_texts(tmp_path / "set.tgz", r"\.txt")]

    return read


@pytest.mark.parametrize("name", ["../x", "set/../../x", "/x", "C:\\x", "set\\..\\..\\x"])
def test_a_path_out_of_the_folder_is_refused_even_if_it_is_not_wanted(read, name):
    with pytest.raises(UserError, match=r"the path .* leads out"):
        read(packed(FILES, header(name)))


@pytest.mark.parametrize(
    ("kind", "target"), [(tarfile.SYMTYPE, "../../x"), (tarfile.SYMTYPE, "/x"), (tarfile.LNKTYPE, "../x")]
)
def test_a_link_out_of_the_folder_is_refused(read, kind, target):
    with pytest.raises(UserError, match=r"the link .* leads out"):
        read(packed(FILES, header("set/link", type=kind, linkname=target)))


def test_a_link_inside_the_folder_is_allowed_and_not_followed(read):
    assert read(packed(FILES, header("set/c.txt", type=tarfile.SYMTYPE, linkname="../set/a.txt"))) == TEXTS


@pytest.mark.parametrize(("kind", "size"), [(tarfile.REGTYPE, 10**13), (tarfile.GNUTYPE_LONGNAME, 10**9)])
def test_an_absurd_declared_size_is_refused_unread(read, kind, size):
    with pytest.raises(UserError, match=f"refused.*{size:,}"):
        read(gzip.compress(header("x", type=kind, size=size).tobuf(tarfile.GNU_FORMAT)))


def test_an_absurd_real_size_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "GZIP_FREE_BYTES", 10**6)
    # No header owns up to these bytes.
    with pytest.raises(UserError, match="unpacks to over"):
        read(gzip.compress(tar(FILES) + bytes(5 * 10**6)))


def test_a_huge_file_is_not_read_whole(read):
    with pytest.raises(UserError, match=r"'set/a\.txt' is over"):
        read(gzip.compress(tar({"set/a.txt": bytes(17 * 10**6)}), 1))


def test_an_archive_cut_at_any_byte_is_refused(read):
    whole = packed(FILES)
    for length in range(len(whole)):
        with pytest.raises(UserError, match="damaged"):
            read(whole[:length])


@pytest.mark.parametrize("length", [514, 1024, 1100, 2048])
def test_a_cut_archive_that_was_gzipped_afterwards_is_refused(read, length):
    with pytest.raises(UserError, match="ends too early"):
        read(gzip.compress(tar(FILES)[:length]))


def test_a_broken_header_is_not_taken_for_the_end(read):
    with pytest.raises(UserError, match="broken header"):
        read(gzip.compress(tar(FILES).replace(b"set/b", b"set/B")))


def test_a_damaged_archive_gives_all_its_files_or_an_error(read, tmp_path):
    assert all(texts == TEXTS for texts in surviving_results(tmp_path / "set.tgz", packed(FILES), read))
