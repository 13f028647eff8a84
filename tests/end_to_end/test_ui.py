"""`docstrata ui` in a real browser, on a store that the release made in another folder."""

import os
import re
import signal
import socket
import subprocess
import tarfile
import time
from contextlib import suppress
from http.client import HTTPConnection

from playwright.sync_api import expect, sync_playwright

from tests.programs import chromium
from tests.release.cases import STORED


def test_the_printed_address_opens_the_runs_and_their_artifacts(tmp_path):
    executable = chromium()
    with tarfile.open(STORED / "mlflow.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["docstrata", "ui", "--port", str(port)]
    ui = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        [address] = re.findall(r"http\S+", ui.stderr.readline())
        while ui.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        foreign = HTTPConnection("127.0.0.1", port, timeout=90)
        foreign.request("GET", "/", headers={"Host": "other.example"})
        assert foreign.getresponse().status == 403
        foreign.close()
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=executable).new_page()
            page.set_default_timeout(90_000)
            page.route(re.compile(rf"^(?!http://127\.0\.0\.1:{port}/)"), lambda route: route.abort())
            page.goto(address)
            run = page.get_by_role("row").get_by_role("link", name="han", exact=True)
            run.wait_for()
            page.screenshot(path=tmp_path / "runs.png")
            page.goto(f"http://127.0.0.1:{port}/{run.get_attribute('href')}/artifacts")
            expect(page.get_by_text("scores.json").first).to_be_visible(timeout=90_000)
        ui.terminate()
        assert "Traceback" not in ui.communicate(timeout=60)[1]  # until the server has ended too
    finally:
        with suppress(ProcessLookupError):
            os.killpg(ui.pid, signal.SIGKILL)
