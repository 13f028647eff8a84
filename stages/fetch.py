from docstrata.steps import fetch
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        fetch.run(work)
