from docstrata.steps import parse
from stages.context import stage

if __name__ == "__main__":
    with stage("parse") as work:
        parse.run(work)
