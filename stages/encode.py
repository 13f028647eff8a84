from docstrata.steps import encode
from stages.context import stage

if __name__ == "__main__":
    with stage("encode") as work:
        encode.run(work)
