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
      - ${lib}/text/cleaning.py
    outs:
      - data/documents.parquet
      - data/source.json

  split:
    cmd: python -m stages.split
    deps:
      - data/plan/split.json
      - data/documents.parquet
      - ${lib}/steps/split.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/screening.py
      - ${lib}/corpus/splits.py
      - ${lib}/corpus/tables
      - ${lib}/text/cleaning.py
    outs:
      - data/split.parquet

  tokenize:
    cmd: python -m stages.tokenize
    deps:
      - data/plan/tokenize.json
      - data/documents.parquet
      - ${lib}/steps/tokenize.py
      - ${lib}/text/cleaning.py
      - ${lib}/text/tokenize.py
    outs:
      - data/tokens.parquet

  vocab:
    cmd: python -m stages.vocab
    deps:
      - data/plan/vocab.json
      - data/split.parquet
      - data/tokens.parquet
      - ${lib}/steps/vocab.py
      - ${lib}/steps/parts.py
      - ${lib}/corpus/labels.py
      - ${lib}/text/vocabulary.py
    outs:
      - data/vocabulary.parquet
      # Not under `metrics`, where it would crowd the scores out of `dvc exp show`.
      - metrics/data.json: { cache: false }

  embed:
    cmd: python -m stages.embed
    deps:
      - data/plan/embed.json
      - data/split.parquet
      - data/tokens.parquet
      - data/vocabulary.parquet
      - ${lib}/steps/embed.py
      - ${lib}/steps/parts.py
      - ${lib}/corpus/labels.py
      - ${lib}/text/subwords.py
      - ${lib}/text/vector_files.py
      - ${lib}/text/vectors.py
      - ${lib}/text/vocabulary.py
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
      - ${lib}/steps/parts.py
      - ${lib}/corpus/labels.py
      - ${lib}/text/paragraphs.py
      - ${lib}/text/vocabulary.py
    outs:
      - data/paragraphs.parquet
      - data/paragraphs.safetensors

  parse:
    cmd: python -m stages.parse
    deps:
      - data/plan/parse.json
      - data/documents.parquet
      - data/tokens.parquet
      - ${lib}/steps/parse.py
      - ${lib}/steps/selection.py
      - ${lib}/discourse
      - ${lib}/ragged
      - ${lib}/text/cleaning.py
    outs:
      - data/trees.parquet

  transform:
    cmd: python -m stages.transform
    deps:
      - data/plan/transform.json
      - data/documents.parquet
      - data/tokens.parquet
      - data/trees.parquet
      - ${lib}/steps/transform.py
      - ${lib}/steps/selection.py
      - ${lib}/discourse/relations.py
      - ${lib}/models/characters.py
      - ${lib}/models/extras.py
      - ${lib}/models/pieces.py
      - ${lib}/models/pretrained.py
      - ${lib}/models/transformer.py
      - ${lib}/ragged/batch.py
      - ${lib}/ragged/indices.py
      - ${lib}/ragged/pooling.py
      - ${lib}/ragged/reference.py
      - ${lib}/text/subwords.py
      - ${lib}/text/vocabulary.py
      - ${lib}/training/encoding.py
      - ${lib}/training/extras.py
    outs:
      - data/transformed.parquet
      - data/transformer.safetensors

  ngrams:
    cmd: python -m stages.ngrams
    deps:
      - data/plan/ngrams.json
      - data/split.parquet
      - data/tokens.parquet
      - ${lib}/steps/ngrams.py
      - ${lib}/steps/blocks.py
      - ${lib}/steps/parts.py
      - ${lib}/baselines/blocks.py
      - ${lib}/baselines/nbsvm.py
      - ${lib}/baselines/ngrams.py
      - ${lib}/corpus/labels.py
      - ${lib}/evaluation/calibration.py
      - ${lib}/fusion
    outs:
      - data/ngrams.safetensors

  baseline:
    cmd: python -m stages.baseline
    deps:
      - data/plan/baseline.json
      - data/split.parquet
      - data/tokens.parquet
      - ${lib}/steps/baseline.py
      - ${lib}/steps/blocks.py
      - ${lib}/steps/parts.py
      - ${lib}/baselines/blocks.py
      - ${lib}/baselines/nbsvm.py
      - ${lib}/baselines/ngrams.py
      - ${lib}/corpus/labels.py
    outs:
      - data/baselines.parquet

  train:
    cmd: python -m stages.train
    deps:
      - data/plan/train.json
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
      - ${lib}/steps/train.py
      - ${lib}/steps/baseline.py
      - ${lib}/steps/blocks.py
      - ${lib}/steps/encoded.py
      - ${lib}/steps/linear.py
      - ${lib}/steps/parts.py
      - ${lib}/steps/untrained.py
      - ${lib}/baselines/blocks.py
      - ${lib}/baselines/choosing.py
      - ${lib}/baselines/features.py
      - ${lib}/baselines/fitting.py
      - ${lib}/baselines/linear.py
      - ${lib}/baselines/nbsvm.py
      - ${lib}/baselines/ngrams.py
      - ${lib}/baselines/supervised.py
      - ${lib}/baselines/task.py
      - ${lib}/config/baselines.py
      - ${lib}/corpus/labels.py
      - ${lib}/discourse/relations.py
      - ${lib}/discourse/weights
      - ${lib}/evaluation/calibration.py
      - ${lib}/fusion/mixture.py
      - ${lib}/fusion/ngram_model.py
      - ${lib}/inference.py
      - ${lib}/model_folder.py
      - ${lib}/models
      - ${lib}/ragged
      - ${lib}/text/paragraphs.py
      - ${lib}/text/subwords.py
      - ${lib}/text/vocabulary.py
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
      - data/baselines.parquet
      - data/model
      - data/history.json
      - ${lib}/steps/evaluate.py
      - ${lib}/steps/encoded.py
      - ${lib}/steps/parts.py
      - ${lib}/steps/report_page.py
      - ${lib}/baselines/features.py
      - ${lib}/baselines/linear.py
      - ${lib}/baselines/ngrams.py
      - ${lib}/config/baselines.py
      - ${lib}/corpus/labels.py
      - ${lib}/discourse/relations.py
      - ${lib}/evaluation/calibration.py
      - ${lib}/evaluation/plots.py
      - ${lib}/evaluation/scores.py
      - ${lib}/evaluation/significance.py
      - ${lib}/evaluation/summary.py
      - ${lib}/explain
      - ${lib}/fusion/mixture.py
      - ${lib}/fusion/ngram_model.py
      - ${lib}/inference.py
      - ${lib}/model_folder.py
      - ${lib}/models
      - ${lib}/ragged
      - ${lib}/text/paragraphs.py
      - ${lib}/text/subwords.py
      - ${lib}/text/vocabulary.py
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
      - data/model
      - data/history.json
      - data/report.html
      - metrics/data.json
      - metrics/scores.json
      - metrics/test.json

plots:
  - Validation accuracy:
      x: epoch
      y: { metrics/plots/learning_curve.csv: validation_accuracy }
  - Loss:
      x: epoch
      y: { metrics/plots/learning_curve.csv: [train_loss, validation_loss] }
  - metrics/plots/learning_curve.png
  - metrics/plots/confusion_matrix.png
  - metrics/plots/calibration.png
