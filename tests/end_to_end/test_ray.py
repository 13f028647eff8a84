"""A real Ray cluster, started on this machine."""

import os
import signal
from pathlib import Path

import pyarrow as pa
import pytest

import docstrata
from docstrata.api import bulk
from docstrata.config.resolve import resolve
from docstrata.members.encoder.reading import Encoder
from docstrata.steps.workflow.runner import open_runner
from docstrata.system.errors import UserError
from docstrata.system.parallel import map_shards
from docstrata.system.storage import content_hash, read_table
from tests.tiny_transformer import tiny_transformer

ray = pytest.importorskip("ray")


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    # Without this file a head node asks the clouds' metadata addresses where it is, even with reports off.
    (home := tmp_path_factory.mktemp("home")).joinpath("ray_bootstrap_config.yaml").write_text(
        "max_workers: 0"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        from ray.cluster_utils import Cluster

        started = Cluster(
            True,
            head_node_args={
                "num_cpus": 1,
                "include_dashboard": False,
                "node_ip_address": "127.0.0.1",
                "object_store_memory": 2**28,
            },
        )
        try:
            yield started
        finally:
            ray.shutdown()
            started.shutdown()


def test_a_killed_worker_loses_no_shard(cluster, tmp_path, monkeypatch):
    def die_once(shard):
        if shard[0][0].as_py() == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return shard.append_column("process", [[os.getpid()]]).append_column("code", [[docstrata.__file__]])

    monkeypatch.setenv("DOCSTRATA_RAY", cluster.address)
    shards = [pa.table({"index": [index]}) for index in range(6)]
    results = pa.concat_tables(map_shards(die_once, shards, 6, "")).to_pydict()
    assert results["index"] == list(range(6)) and (tmp_path / "died").exists()
    assert len(set(results["process"]) - {os.getpid()}) > 1
    assert Path(results["code"][0]) != Path(docstrata.__file__)  # it was sent there


def test_a_workers_error_stays_one_line(cluster, monkeypatch):
    def refuse(shard):
        raise UserError("no")

    monkeypatch.setenv("DOCSTRATA_RAY", cluster.address)
    with pytest.raises(UserError, match=r"^no$"):
        list(map_shards(refuse, [pa.table({"index": [0]})], 1, ""))


def test_encodings_are_those_of_this_machine(cluster, reviews_csv, tmp_path, monkeypatch):
    def encodings():
        chosen = {"data.name": "file", "data.path": str(reviews_csv), "model.encoder": str(tiny)}
        with open_runner(resolve(chosen)) as runner:
            runner.run("encode")
            return read_table(runner.work.table("encodings"))

    tiny = tiny_transformer(tmp_path / "tiny", ["good", "bad"])
    expected = encodings()
    monkeypatch.setenv("DOCSTRATA_RAY", cluster.address)
    monkeypatch.setattr(Encoder, "vectors", None)  # so that only a worker can encode
    assert encodings() == expected and len(expected) == 200


def test_tokens_trees_and_predictions_are_those_of_this_machine(
    cluster, reviews_csv, model_folder, cli, monkeypatch
):
    def outputs():
        with open_runner(resolve({"data.name": "file", "data.path": str(reviews_csv)})) as runner:
            runner.run("parse")
            hashes = [content_hash(runner.work.table(name)) for name in ("tokens", "trees")]
        return hashes, cli("predict", model_folder, reviews_csv).out

    expected = outputs()
    monkeypatch.setenv("DOCSTRATA_RAY", cluster.address)
    monkeypatch.setattr(bulk, "CHARACTERS_ALONE", 0)
    monkeypatch.setattr("docstrata.api.classifier.tokenize", None)  # so that only a worker can predict
    assert outputs() == expected and expected[1].count("\n") == 201
