import gzip
import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from docstrata.corpus.datasets import STREAMS, zhang
from docstrata.corpus.datasets.copies import find_copy
from docstrata.corpus.downloads import CHUNK_BYTES, Archive, fetch
from docstrata.system.errors import UserError
from tests.corpus.packing import packed

CONTENT = bytes(range(256)) * 2048


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        wanted = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.requests.append(wanted)
        start = wanted if self.server.resumes else 0
        self.send_response(206 if start else 200)
        if self.server.states_length:
            self.send_header("Content-Length", str(len(self.server.content) - start))
        self.end_headers()
        breaks = len(self.server.requests) <= self.server.failures
        self.wfile.write(self.server.content[start : start + CHUNK_BYTES if breaks else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.delenv("DOCSTRATA_DATA", raising=False)
    monkeypatch.setenv("DOCSTRATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.failures, server.resumes = [], 0, True
        server.content, server.states_length = CONTENT, True
        url = f"http://127.0.0.1:{server.server_port}/set.tgz"
        server.archive = Archive("set.tgz", url, hashlib.sha256(CONTENT).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_is_cached_and_a_damaged_cache_is_replaced(server):
    assert fetch(server.archive).read_bytes() == CONTENT
    fetch(server.archive).write_bytes(b"damaged")
    assert server.requests == [0]
    assert fetch(server.archive).read_bytes() == CONTENT


@pytest.mark.parametrize("resumes", [True, False])
def test_an_interrupted_download_goes_on_in_the_next_run(server, resumes):
    server.failures, server.resumes = 3, resumes
    with pytest.raises(UserError, match="cannot download"):
        fetch(server.archive)
    assert fetch(server.archive).read_bytes() == CONTENT
    assert server.requests[-1] == CHUNK_BYTES * (3 if resumes else 1)


def test_a_wrong_checksum_leaves_nothing(server, tmp_path):
    with pytest.raises(UserError, match="checksum"):
        fetch(replace(server.archive, sha256="0" * 64))
    assert {path.suffix for path in (tmp_path / "cache").iterdir()} <= {".lock"}


def test_without_a_network_the_error_says_what_to_do_and_that_works(server, tmp_path, monkeypatch):
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match=r"put set\.tgz in a folder, and set DOCSTRATA_DATA"):
        fetch(server.archive)
    (tmp_path / "set.tgz").write_bytes(b"by hand")
    monkeypatch.setenv("DOCSTRATA_DATA", str(tmp_path))
    assert fetch(server.archive).read_bytes() == b"by hand"


def test_without_a_checksum_or_a_length_a_cut_download_is_still_noticed(server, tmp_path):
    server.content, server.states_length, server.failures = gzip.compress(CONTENT, 0), False, 1
    archive = replace(server.archive, sha256=None)
    with pytest.raises(UserError, match="cut short"):
        fetch(archive)
    assert {path.suffix for path in (tmp_path / "cache").iterdir()} <= {".lock"}
    fetch(archive).write_bytes(server.content[:-1])
    assert fetch(archive).read_bytes() == server.content


def test_a_data_set_with_no_local_copy_is_downloaded_and_checked(server, monkeypatch):
    server.content = packed({"amazon_review_full_csv/train.csv": b'"4","Fine","It works."\n'})
    monkeypatch.setattr(zhang, "HOST", f"http://127.0.0.1:{server.server_port}")
    with pytest.raises(UserError, match="checksum"):
        list(STREAMS["amazon"](find_copy("amazon")))
    release = replace(zhang.RELEASES["amazon"], sha256=hashlib.sha256(server.content).hexdigest())
    monkeypatch.setitem(zhang.RELEASES, "amazon", release)
    [table] = STREAMS["amazon"](find_copy("amazon"))
    assert table["text"].to_pylist() == ["Fine\n\nIt works."]
