# `plan` checks params.yaml and writes each stage's own settings to data/plan/, so a stage reruns
# only when its settings, its inputs or the code that it lists change.
vars:
  - lib: pipeline/docstrata

stages:
  plan:
    cmd: python -m stages.plan
    # It runs every time, to notice edits to the files that settings name.
    always_changed: true
    params: [data, split, tokenize, parse, vocab, embed, baseline, model, train, report]
    outs:
      - data/plan

  download:
    cmd: python -m stages.download
    deps:
      - data/plan/download.json
      - ${lib}/steps/download.py
      - ${lib}/corpus
      - ${lib}/evaluation
      - ${lib}/targets
      - ${lib}/text
    outs:
      - data/documents.parquet
      - data/language.txt
      - data/source.json

  fetch:
    cmd: python -m stages.fetch
    # It runs every time, so that an encoder whose download failed is tried again.
    always_changed: true
    deps:
      - data/plan/budget.json
      - data/documents.parquet
      - data/language.txt
    outs:
      - data/fetched.json

  split:
    cmd: python -m stages.split
    deps:
      - data/plan/split.json
      - data/documents.parquet
      - ${lib}/steps/split.py
      - ${lib}/corpus
      - ${lib}/evaluation
      - ${lib}/targets
      - ${lib}/text
    outs:
      - data/split.parquet

  tokenize:
    cmd: python -m stages.tokenize
    deps:
      - data/plan/tokenize.json
      - data/documents.parquet
      - data/language.txt
      - ${lib}/steps/tokenize.py
      - ${lib}/text
    outs:
      - data/tokens.parquet
      - data/splitter.json

  budget:
    cmd: python -m stages.budget
    deps:
      - data/plan/budget.json
      - data/documents.parquet
      - data/tokens.parquet
      - data/language.txt
      - data/fetched.json
      - ${lib}/steps/budget.py
      - ${lib}/budget
      - ${lib}/corpus
      - ${lib}/encoder
      - ${lib}/evaluation
      - ${lib}/models/hub.py
      - ${lib}/models/pieces.py
      - ${lib}/models/pretrained.py
      - ${lib}/ragged/indices.py
      - ${lib}/targets
      - ${lib}/text
      - ${lib}/training/schedule.py
    outs:
      - data/budget

  encode:
    cmd: python -m stages.encode
    deps:
      - data/budget/encode.json
      - data/documents.parquet
      - data/tokens.parquet
      - ${lib}/steps/encode.py
      - ${lib}/corpus
      - ${lib}/discourse/selection.py
      - ${lib}/encoder
      - ${lib}/evaluation
      - ${lib}/models/hub.py
      - ${lib}/models/pieces.py
      - ${lib}/models/pretrained.py
      - ${lib}/ragged/indices.py
      - ${lib}/targets
      - ${lib}/text
    outs:
      - data/encoder
      - data/encodings.parquet

  vocab:
    cmd: python -m stages.vocab
    deps:
      - data/plan/vocab.json
      - data/budget/vocab.json
      - data/split.parquet
      - data/tokens.parquet
      - ${lib}/steps/vocab.py
      - ${lib}/corpus
      - ${lib}/evaluation
      - ${lib}/targets
      - ${lib}/text
    outs:
      - data/vocabulary.parquet
      # Not under `metrics`, where it would crowd the scores out of `dvc exp show`.
      - metrics/data.json: { cache: false }

  embed:
    cmd: python -m stages.embed
    deps:
      - data/plan/embed.json
      - data/budget/embed.json
      - data/split.parquet
      - data/tokens.parquet
      - data/vocabulary.parquet
      - ${lib}/steps/embed.py
      - ${lib}/corpus
      - ${lib}/evaluation
      - ${lib}/targets
      - ${lib}/text
    outs:
      - data/vectors.parquet
      - data/subwords.safetensors

  paragraphs:
    cmd: python -m stages.paragraphs
    deps:
      - data/plan/paragraphs.json
      - data/split.parquet
      - data/tokens.parquet
      - data/vocabulary.parquet
      - ${lib}/steps/paragraphs.py
      - ${lib}/corpus
      - ${lib}/text
    outs:
      - data/paragraphs.parquet
      - data/paragraphs.safetensors

  parse:
    cmd: python -m stages.parse
    deps:
      - data/plan/parse.json
      - data/budget/parse.json
      - data/documents.parquet
      - data/tokens.parquet
      - data/language.txt
      - ${lib}/steps/parse.py
      - ${lib}/discourse
      - ${lib}/encoder/for_parser.py
      - ${lib}/models/hub.py
      - ${lib}/models/pieces.py
      - ${lib}/models/pretrained.py
      - ${lib}/ragged
      - ${lib}/text
    outs:
      - data/trees.parquet

  transform:
    cmd: python -m stages.transform
    deps:
      - data/plan/transform.json
      - data/documents.parquet
      - data/tokens.parquet
      - data/trees.parquet
      - data/language.txt
      - ${lib}/steps/transform.py
      - ${lib}/discourse
      - ${lib}/inputs
      - ${lib}/models
      - ${lib}/ragged
      - ${lib}/text
    outs:
      - data/transformed.parquet
      - data/transformer.safetensors

  ngrams:
    cmd: python -m stages.ngrams
    deps:
      - data/plan/ngrams.json
      - data/budget/ngrams.json
      - data/split.parquet
      - data/tokens.parquet
      - ${lib}/steps/ngrams.py
      - ${lib}/baselines
      - ${lib}/corpus
      - ${lib}/evaluation
      - ${lib}/inputs
      - ${lib}/members
      - ${lib}/ragged/indices.py
      - ${lib}/targets
      - ${lib}/text
    outs:
      - data/ngrams.safetensors
      - data/ngram_scores.safetensors

  baseline:
    cmd: python -m stages.baseline
    deps:
      - data/plan/baseline.json
      - data/budget/baseline.json
      - data/split.parquet
      - data/tokens.parquet
      - data/ngrams.safetensors
      - data/ngram_scores.safetensors
      - ${lib}/steps/baseline.py
      - ${lib}/baselines
      - ${lib}/corpus
      - ${lib}/evaluation
      - ${lib}/inputs
      - ${lib}/members
      - ${lib}/ragged/indices.py
      - ${lib}/targets
      - ${lib}/text
    outs:
      - data/baselines.parquet

  train:
    cmd: python -m stages.train
    deps:
      - data/plan/train.json
      - data/budget/train.json
      - data/source.json
      - data/split.parquet
      - data/tokens.parquet
      - data/trees.parquet
      - data/vocabulary.parquet
      - data/vectors.parquet
      - data/subwords.safetensors
      - data/paragraphs.parquet
      - data/paragraphs.safetensors
      - data/transformed.parquet
      - data/transformer.safetensors
      - data/ngrams.safetensors
      - data/ngram_scores.safetensors
      - data/encoder
      - data/encodings.parquet
      - data/language.txt
      - data/splitter.json
      - ${lib}/steps/train.py
      - ${lib}/baselines
      - ${lib}/config
      - ${lib}/corpus
      - ${lib}/discourse
      - ${lib}/encoder
      - ${lib}/evaluation
      - ${lib}/inputs
      - ${lib}/members
      - ${lib}/models
      - ${lib}/ragged
      - ${lib}/stack
      - ${lib}/targets
      - ${lib}/text
      - ${lib}/training
    outs:
      - data/model
      - data/history.json

  evaluate:
    cmd: python -m stages.evaluate
    deps:
      - data/plan/evaluate.json
      - data/documents.parquet
      - data/source.json
      - data/split.parquet
      - data/tokens.parquet
      - data/trees.parquet
      - data/paragraphs.parquet
      - data/transformed.parquet
      - data/encodings.parquet
      - data/baselines.parquet
      - data/model
      - data/history.json
      - ${lib}/steps/evaluate.py
      - ${lib}/baselines
      - ${lib}/config
      - ${lib}/corpus
      - ${lib}/discourse
      - ${lib}/encoder
      - ${lib}/evaluation
      - ${lib}/explain
      - ${lib}/inputs
      - ${lib}/members
      - ${lib}/models
      - ${lib}/ragged
      - ${lib}/stack
      - ${lib}/targets
      - ${lib}/text
      - ${lib}/training
    outs:
      # These two quote the documents, so they stay out of git.
      - data/predictions.parquet
      - data/report.html
      - metrics/scores.json: { cache: false }
      - metrics/plots: { cache: false }
    metrics:
      - metrics/test.json: { cache: false }

  report:
    cmd: python -m stages.report
    # A stage restored from the cache logs nothing, so this one always checks that MLflow has the run.
    always_changed: true
    deps:
      - data/plan/report.json
      - data/budget/report.json
      - data/model
      - data/history.json
      - data/report.html
      - metrics/data.json
      - metrics/scores.json
      - metrics/test.json

plots:
  - Validation score:
      x: epoch
      y: { metrics/plots/learning_curve.csv: validation_score }
  - Loss:
      x: epoch
      y: { metrics/plots/learning_curve.csv: [train_loss, validation_loss] }
  - metrics/plots/learning_curve.png
  - metrics/plots/confusion_matrix.png
  - metrics/plots/calibration.png
