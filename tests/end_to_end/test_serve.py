"""`docstrata serve` as a process."""

import re
import signal
import socket
import subprocess

import psutil
import pytest
import requests

from tests.end_to_end.processes import heed_ctrl_c
from tests.programs import python_command
from tests.small_models import TREES

LINEAR = TREES.with_name("tfidf-svm")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_listens_on_loopback_and_stops_cleanly_despite_a_stalled_client(stop):
    code = "from docstrata import cli; cli.serve.SECONDS_TO_FINISH = 0.1; cli.main()"
    command = python_command(code, "serve", str(LINEAR), "--port", "0")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as server:
        try:
            [address] = re.findall(r"http\S+", server.stderr.readline())
            [listener] = psutil.Process(server.pid).net_connections()
            assert listener.laddr.ip == "127.0.0.1"
            with socket.create_connection(listener.laddr) as stalled:
                stalled.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
                assert requests.post(f"{address}/predict", json={"texts": ["Good."]}).ok
                server.send_signal(stop)
                assert "Traceback" not in server.communicate(timeout=60)[1]
            assert server.returncode == 128 + stop
        finally:
            server.kill()


def test_a_taken_port_or_a_bad_folder_is_one_line(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        results = {"in use": cli("serve", LINEAR, "--port", taken.getsockname()[1])}
    results["not a model folder"] = cli("serve", tmp_path, "--port", 0)
    results["--host is empty"] = cli("serve", LINEAR, "--host", "")
    for cause, result in results.items():
        [line] = result.err.splitlines()
        assert result.status == 2 and line.startswith("error: ") and cause in line
