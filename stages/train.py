import os
import shlex

from docstrata.steps import train
from docstrata.steps.workflow.tracking import live_run
from stages.context import stage

if __name__ == "__main__":
    if arguments := shlex.split(os.environ.pop("DOCSTRATA_TORCHRUN", "")):
        from torch.distributed.run import main as torchrun

        torchrun([*arguments, "-m", "stages.train"])
    else:
        with stage("train") as work, live_run(work) as on_epoch:
            train.run(work, on_epoch)
