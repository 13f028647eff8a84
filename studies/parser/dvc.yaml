# dvc repro studies/parser/dvc.yaml
#
# No stage writes into the package: the main pipeline depends on the shipped weights, and would then
# retrain them. To ship a new parser, copy it there (docs/parser.md).
stages:
  train:
    wdir: ../..
    cmd: python -m studies.parser.train studies/parser/output/parser.safetensors
    params:
      - studies/parser/params.yaml:
          - train
    deps:
      - pipeline/docstrata/discourse/decoding.py
      - pipeline/docstrata/discourse/features.py
      - pipeline/docstrata/discourse/layers.py
      - pipeline/docstrata/discourse/network.py
      - pipeline/docstrata/discourse/parser.py
      - pipeline/docstrata/text/cleaning.py
      - pipeline/docstrata/text/tokenize.py
      - studies/parser/brackets.py
      - studies/parser/documents.py
      - studies/parser/gum.py
      - studies/parser/objective.py
      - studies/parser/train.py
    outs:
      - studies/parser/output/parser.safetensors

  score_dev:
    wdir: ../..
    cmd: python -m studies.parser.score studies/parser/output/parser.safetensors studies/parser/output/dev.json dev
    deps:
      - pipeline/docstrata/discourse
      - studies/parser/measures.py
      - studies/parser/output/parser.safetensors
      - studies/parser/score.py
    metrics:
      - studies/parser/output/dev.json

  score_shipped:
    wdir: ../..
    cmd: python -m studies.parser.score pipeline/docstrata/discourse/weights/parser.safetensors metrics/parser.json test
    deps:
      - pipeline/docstrata/discourse
      - pipeline/docstrata/text/cleaning.py
      - pipeline/docstrata/text/tokenize.py
      - studies/parser/brackets.py
      - studies/parser/documents.py
      - studies/parser/gum.py
      - studies/parser/measures.py
      - studies/parser/score.py
    # Not under `metrics`, where its figures would crowd the classifiers' in `dvc exp show`.
    outs:
      - metrics/parser.json:
          cache: false
