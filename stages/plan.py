from docstrata.config.resolve import read_params, resolve
from docstrata.steps import plan
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        work.remove_scratch()
        plan.run(work, resolve(read_params(work.root / "params.yaml")))
