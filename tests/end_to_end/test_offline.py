"""Commands in a network namespace of their own, where the kernel counts every attempt to reach a host."""

import json
import os
import subprocess

import pytest

import docstrata
from docstrata.system.telemetry import SWITCHES
from tests.corpora import reviews, write_csv
from tests.programs import in_namespaces, python_command

# The namespace has loopback alone. A try of any other address has no route, and a try of a name server or
# a proxy on loopback finds no port.
WATCHER = """
import fcntl, json, socket, struct, subprocess, sys, time
from pathlib import Path

SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))

def attempts():
    lines = [line.split() for line in Path("/proc/net/snmp").read_text().splitlines()]
    counts = dict(zip(sum(lines[::2], []), sum(lines[1::2], [])))
    return sum(int(counts[name]) for name in ("OutNoRoutes", "NoPorts", "AttemptFails"))

found = []
for command in json.loads(sys.argv[1]):
    before = attempts()
    if command[1] == "serve":
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            assert "http://127.0.0.1" in server.stderr.readline()
            time.sleep(12)  # ONNX Runtime would first try to send its events within this time
            server.terminate()
    else:
        subprocess.run(command, check=True, stdout=sys.stderr)
    found.append(attempts() - before)
print(json.dumps(found))
"""
# MLflow and ONNX Runtime keep quiet by themselves where these say that a test or a CI job is running.
SIGNS_OF_A_TEST = ("CI", "GITHUB_ACTIONS", "PYTEST_CURRENT_TEST", "DO_NOT_TRACK")


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    write_csv(tmp_path / "reviews.csv", ["text", "label"], zip(*reviews(60), strict=True))
    return tmp_path / "home"


def attempts(home, *commands):
    """How often each command tried the network, as a new user who has turned no telemetry off."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in (*SWITCHES, *SIGNS_OF_A_TEST) and not name.startswith(("XDG_", "HF_"))
    }
    result = subprocess.run(
        [*in_namespaces("net"), *python_command(WATCHER, json.dumps(commands))],
        cwd=home.parent,
        env=environment | {"HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_watcher_sees_an_attempt(home):
    knock = python_command("import socket; socket.socket().connect_ex(('127.0.0.1', 9))")
    assert attempts(home, knock, python_command("pass")) == [1, 0]


def test_predicting_and_serving_try_no_network_and_leave_nothing_at_home(home, tiny):
    model = docstrata.train(*reviews(60), language="en", settings={"model.encoder": tiny})
    assert "encoder" in model.model.members
    model.save(home.parent / "model")
    commands = [
        python_command("import docstrata; docstrata.load('model', cascade=False).predict(['Good.'])"),
        ["docstrata", "predict", "model", "reviews.csv"],
        ["docstrata", "serve", "model", "--port", "0"],
    ]
    assert attempts(home, *commands) == [0, 0, 0]
    assert list(home.rglob("*")) == []


def test_training_and_logging_try_no_network_and_write_no_id(home):
    train = ["docstrata", "train", "reviews.csv", "--model", "nbsvm", "--out", "model", "--mlflow"]
    assert attempts(home, train) == [0]
    assert (home.parent / "mlflow.db").exists()
    assert [file for file in home.rglob("*") if file.is_file() and "matplotlib" not in file.parts] == []
