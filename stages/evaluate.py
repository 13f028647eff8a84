from docstrata.steps import evaluate
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        evaluate.run(work)
