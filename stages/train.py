from docstrata.steps import train
from docstrata.tracking import live_run
from stages.context import stage

if __name__ == "__main__":
    with stage() as work, live_run(work) as on_epoch:
        train.run(work, on_epoch)
