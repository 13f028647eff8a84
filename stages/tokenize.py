from docstrata.steps import tokenize
from stages.context import stage

if __name__ == "__main__":
    with stage("tokenize") as work:
        tokenize.run(work)
