# dvc repro studies/parser/dvc.yaml
#
# No stage writes into the package: the main pipeline depends on the shipped weights, and would then
# retrain them. To ship a new parser, copy it there (README.md).
stages:
  train:
    wdir: ../..
    cmd: python -m studies.parser.train studies/parser/output/gold_only.safetensors
    params:
      - studies/parser/params.yaml:
          - train
    deps:
      - pipeline/docstrata/discourse/decoding.py
      - pipeline/docstrata/discourse/features.py
      - pipeline/docstrata/discourse/layers.py
      - pipeline/docstrata/discourse/network.py
      - pipeline/docstrata/discourse/parser.py
      - pipeline/docstrata/discourse/weights_file.py
      - pipeline/docstrata/text/cleaning.py
      - pipeline/docstrata/text/tokenize.py
      - studies/parser/brackets.py
      - studies/parser/documents.py
      - studies/parser/gum.py
      - studies/parser/objective.py
      - studies/parser/train.py
    outs:
      - studies/parser/output/gold_only.safetensors

  strong:
    wdir: ../..
    cmd: python -m studies.parser.strong studies/parser/output/strong.safetensors
    params:
      - studies/parser/params.yaml:
          - train
          - strong
    deps:
      - pipeline/docstrata/discourse/decoding.py
      - pipeline/docstrata/discourse/features.py
      - pipeline/docstrata/discourse/layers.py
      - pipeline/docstrata/discourse/network.py
      - pipeline/docstrata/discourse/parser.py
      - pipeline/docstrata/discourse/pretrained.py
      - pipeline/docstrata/discourse/weights_file.py
      - pipeline/docstrata/members/encoder/export.py
      - pipeline/docstrata/members/encoder/for_parser.py
      - pipeline/docstrata/text/cleaning.py
      - pipeline/docstrata/text/tokenize.py
      - studies/parser/brackets.py
      - studies/parser/documents.py
      - studies/parser/gum.py
      - studies/parser/objective.py
      - studies/parser/strong.py
      - studies/parser/train.py
    outs:
      - studies/parser/output/strong.safetensors

  # The code that it shares with the two stages above reaches it through their weights.
  distil:
    wdir: ../..
    cmd: >-
      python -m studies.parser.distil studies/parser/output/gold_only.safetensors
      studies/parser/output/strong.safetensors studies/parser/output/parser.safetensors
    params:
      - studies/parser/params.yaml:
          - train
          - distil
    deps:
      - studies/parser/distil.py
      - studies/parser/output/gold_only.safetensors
      - studies/parser/output/strong.safetensors
      - studies/parser/unlabelled.py
    outs:
      - studies/parser/output/parser.safetensors

  score_dev:
    foreach: [gold_only, strong, parser]
    do:
      wdir: ../..
      cmd: python -m studies.parser.score studies/parser/output/${item}.safetensors studies/parser/output/${item}_dev.json dev
      deps:
        - pipeline/docstrata/discourse
        - studies/parser/measures.py
        - studies/parser/output/${item}.safetensors
        - studies/parser/score.py
      metrics:
        - studies/parser/output/${item}_dev.json

  score_test:
    foreach:
      fast: { weights: pipeline/docstrata/discourse/weights/parser.safetensors, scores: parser }
      strong: { weights: pipeline/docstrata/discourse/weights/strong.safetensors, scores: parser_strong }
      gold_only: { weights: studies/parser/output/gold_only.safetensors, scores: parser_gold_only }
    do:
      wdir: ../..
      cmd: python -m studies.parser.score ${item.weights} metrics/${item.scores}.json test
      deps:
        - ${item.weights}
        - pipeline/docstrata/discourse/decoding.py
        - pipeline/docstrata/discourse/features.py
        - pipeline/docstrata/discourse/layers.py
        - pipeline/docstrata/discourse/network.py
        - pipeline/docstrata/discourse/parser.py
        - pipeline/docstrata/discourse/parseval.py
        - pipeline/docstrata/discourse/pretrained.py
        - pipeline/docstrata/discourse/tree.py
        - pipeline/docstrata/text/cleaning.py
        - pipeline/docstrata/text/tokenize.py
        - studies/parser/brackets.py
        - studies/parser/documents.py
        - studies/parser/gum.py
        - studies/parser/measures.py
        - studies/parser/score.py
      # Not under `metrics`, where its figures would crowd the classifiers' in `dvc exp show`.
      outs:
        - metrics/${item.scores}.json:
            cache: false
