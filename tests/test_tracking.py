from docstrata.engine.tracking import Tracker


def test_the_runs_of_a_sweep_share_a_parent(tmp_path, monkeypatch):
    tracker, parents = Tracker(tmp_path), []
    for name in ("grid-1", "grid-12", "other-1", "level-hoop"):
        monkeypatch.setenv("DVC_EXP_NAME", name)
        run = tracker.client.get_run(tracker.start({"model.name": "han"}))
        parents.append(run.data.tags.get("mlflow.parentRunId"))
    assert parents[0] == parents[1] != parents[2] and parents[3] is None
    assert tracker.client.get_run(parents[0]).info.run_name == "grid"
