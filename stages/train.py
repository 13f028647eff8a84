import os
import shlex
import sys

from docstrata.engine.tracking import live_run
from docstrata.steps import train
from stages.context import stage

if __name__ == "__main__":
    if arguments := shlex.split(os.environ.pop("DOCSTRATA_TORCHRUN", "")):
        torchrun = [sys.executable, "-m", "torch.distributed.run", *arguments, "-m", "stages.train"]
        os.execv(sys.executable, torchrun)
    with stage("train") as work, live_run(work) as on_epoch:
        train.run(work, on_epoch)
