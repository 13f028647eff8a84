import signal
import subprocess

from tests.corpora import QUICK, reviews, write_csv
from tests.end_to_end.processes import heed_ctrl_c


def test_a_killed_training_goes_on_and_ends_as_an_unbroken_one(tmp_path, cli):
    file = write_csv(tmp_path / "reviews.csv", ["text", "label"], zip(*reviews(200), strict=True))
    settings = QUICK | {"embed.source": "fasttext", "embed.threads": 1, "train.epochs": 9, "split.test": 0}
    arguments = ["train", str(file), *(f"-S{key}={value}" for key, value in settings.items())]
    for sign, stop_after in ((signal.SIGKILL, "epoch 2:"), (signal.SIGINT, "epoch 5:")):
        command = ["docstrata", *arguments, "--out", str(tmp_path / "broken")]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
            assert any(line.startswith(stop_after) for line in process.stderr)
            process.send_signal(sign)
            assert "Traceback" not in process.stderr.read()
        assert process.returncode and not (tmp_path / "broken").exists()

    resumed, whole = (cli(*arguments, "--out", tmp_path / name) for name in ("broken", "whole"))
    assert "going on from a checkpoint" in resumed.err and "epoch 5:" not in resumed.err
    assert "fastText:" in whole.err and "fastText:" not in resumed.err
    assert (tmp_path / "broken/model.json").read_text() == (tmp_path / "whole/model.json").read_text()
    assert sorted(each.name for each in tmp_path.iterdir()) == ["broken", "reviews.csv", "whole"]
