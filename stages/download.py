from docstrata.steps import download
from stages.context import stage

if __name__ == "__main__":
    with stage() as work:
        download.run(work)
