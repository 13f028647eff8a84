from docstrata.steps import split
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        split.run(work)
