# `plan` checks params.yaml and writes each stage's own settings to data/plan/, so a stage reruns
# only when its settings, its inputs or the code that it lists change.
vars:
  - lib: pipeline/docstrata

stages:
  plan:
    cmd: python -m stages plan
    # It runs every time, to notice edits to the files that settings name.
    always_changed: true
    params: [data, split, tokenize, parse, vocab, embed, baseline, model, train, report]
    outs:
      - data/plan

  download:
    cmd: python -m stages download
    deps:
      - data/plan/download.json
      - ${lib}/steps/download.py
      - ${lib}/corpus
      - ${lib}/members/inputs/pool.py
      - ${lib}/steps/split.py
      - ${lib}/targets
      - ${lib}/text/cleaning.py
      - ${lib}/text/ignoring.py
      - ${lib}/text/language.py
      - ${lib}/text/language_codes.py
      - ${lib}/text/markup.py
    outs:
      - data/documents.parquet
      - data/language.txt
      - data/source.json

  fetch:
    cmd: python -m stages fetch
    # It runs every time, so that a missing or damaged export is made again.
    always_changed: true
    deps:
      - data/plan/budget.json
      - data/documents.parquet
      - data/language.txt
    outs:
      - data/fetched.json
      - data/export

  split:
    cmd: python -m stages split
    deps:
      - data/plan/split.json
      - data/documents.parquet
      - ${lib}/steps/split.py
      - ${lib}/corpus/chance.py
      - ${lib}/corpus/classes.py
      - ${lib}/corpus/ignored.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/near_copies.py
      - ${lib}/corpus/parts.py
      - ${lib}/corpus/slips.py
      - ${lib}/corpus/splits.py
      - ${lib}/corpus/tables/limits.py
      - ${lib}/corpus/tables/numbers.py
      - ${lib}/corpus/tables/records.py
      - ${lib}/corpus/text_keys.py
      - ${lib}/targets
      - ${lib}/text/cleaning.py
      - ${lib}/text/ignoring.py
      - ${lib}/text/markup.py
    outs:
      - data/split.parquet

  shortcuts:
    cmd: python -m stages shortcuts
    deps:
      - data/documents.parquet
      - data/split.parquet
      - ${lib}/steps/shortcuts.py
      - ${lib}/corpus/classes.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/parts.py
      - ${lib}/corpus/slips.py
      - ${lib}/corpus/tables/limits.py
      - ${lib}/corpus/tables/numbers.py
      - ${lib}/corpus/tables/records.py
      - ${lib}/members/ngrams/products.py
      - ${lib}/stack/shortcuts
      - ${lib}/targets
      - ${lib}/text/hashed_words.py
      - ${lib}/text/ignoring.py
      - ${lib}/text/markup.py
      - ${lib}/text/privacy.py
    outs:
      - data/shortcuts.json

  tokenize:
    cmd: python -m stages tokenize
    deps:
      - data/plan/tokenize.json
      - data/documents.parquet
      - data/language.txt
      - ${lib}/steps/tokenize.py
      - ${lib}/text/cleaning.py
      - ${lib}/text/first_rules.py
      - ${lib}/text/language_codes.py
      - ${lib}/text/lists.py
      - ${lib}/text/markup.py
      - ${lib}/text/scripts.py
      - ${lib}/text/spacy_rules.py
      - ${lib}/text/splitter.py
      - ${lib}/text/tokenize.py
    outs:
      - data/tokens.parquet
      - data/splitter.json

  budget:
    cmd: python -m stages budget
    deps:
      - data/plan/budget.json
      - data/documents.parquet
      - data/tokens.parquet
      - data/language.txt
      - data/fetched.json
      - data/export
      - ${lib}/steps/budget.py
      - ${lib}/corpus/classes.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/parts.py
      - ${lib}/corpus/slips.py
      - ${lib}/corpus/tables/limits.py
      - ${lib}/corpus/tables/numbers.py
      - ${lib}/corpus/tables/records.py
      - ${lib}/corpus/text_keys.py
      - ${lib}/members/encoder/batched.py
      - ${lib}/members/encoder/card.py
      - ${lib}/members/encoder/export.py
      - ${lib}/members/encoder/export_cache.py
      - ${lib}/members/encoder/export_check.py
      - ${lib}/members/encoder/fused_attention.py
      - ${lib}/members/encoder/gpu.py
      - ${lib}/members/encoder/hub.py
      - ${lib}/members/encoder/layout.py
      - ${lib}/members/encoder/omission.py
      - ${lib}/members/encoder/outliers.py
      - ${lib}/members/encoder/pieces.py
      - ${lib}/members/encoder/pooling.py
      - ${lib}/members/encoder/pretrained.py
      - ${lib}/members/encoder/reading.py
      - ${lib}/members/encoder/slots.py
      - ${lib}/members/encoder/tuning_limits.py
      - ${lib}/members/encoder/window_cache.py
      - ${lib}/members/inputs/pool.py
      - ${lib}/members/network/training/schedule.py
      - ${lib}/ragged/indices.py
      - ${lib}/steps/budgeting
      - ${lib}/targets
    outs:
      - data/budget

  encode:
    cmd: python -m stages encode
    deps:
      - data/budget/encode.json
      - data/documents.parquet
      - data/tokens.parquet
      - data/export
      - ${lib}/steps/encode.py
      - ${lib}/corpus/classes.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/parts.py
      - ${lib}/corpus/slips.py
      - ${lib}/corpus/tables/limits.py
      - ${lib}/corpus/tables/numbers.py
      - ${lib}/corpus/tables/records.py
      - ${lib}/corpus/text_keys.py
      - ${lib}/discourse/selection.py
      - ${lib}/members/encoder/batched.py
      - ${lib}/members/encoder/card.py
      - ${lib}/members/encoder/export.py
      - ${lib}/members/encoder/export_cache.py
      - ${lib}/members/encoder/export_check.py
      - ${lib}/members/encoder/fused_attention.py
      - ${lib}/members/encoder/gpu.py
      - ${lib}/members/encoder/hub.py
      - ${lib}/members/encoder/layout.py
      - ${lib}/members/encoder/omission.py
      - ${lib}/members/encoder/outliers.py
      - ${lib}/members/encoder/pieces.py
      - ${lib}/members/encoder/pooling.py
      - ${lib}/members/encoder/pretrained.py
      - ${lib}/members/encoder/reading.py
      - ${lib}/members/encoder/slots.py
      - ${lib}/members/encoder/stored.py
      - ${lib}/members/encoder/window_cache.py
      - ${lib}/members/inputs/pool.py
      - ${lib}/ragged/indices.py
      - ${lib}/targets
    outs:
      - data/encoder
      - data/encodings.parquet

  vocab:
    cmd: python -m stages vocab
    deps:
      - data/plan/vocab.json
      - data/budget/vocab.json
      - data/split.parquet
      - data/tokens.parquet
      - ${lib}/steps/vocab.py
      - ${lib}/corpus/classes.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/parts.py
      - ${lib}/corpus/slips.py
      - ${lib}/corpus/tables/limits.py
      - ${lib}/corpus/tables/numbers.py
      - ${lib}/corpus/tables/records.py
      - ${lib}/targets
      - ${lib}/text/hashed_words.py
      - ${lib}/text/markup.py
      - ${lib}/text/privacy.py
      - ${lib}/text/vocabulary.py
    outs:
      - data/vocabulary.parquet
      # Not under `metrics`, where it would crowd the scores out of `dvc exp show`.
      - metrics/data.json: { cache: false }

  embed:
    cmd: python -m stages embed
    deps:
      - data/plan/embed.json
      - data/budget/embed.json
      - data/split.parquet
      - data/tokens.parquet
      - data/vocabulary.parquet
      - ${lib}/steps/embed.py
      - ${lib}/corpus/classes.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/parts.py
      - ${lib}/corpus/slips.py
      - ${lib}/corpus/tables/limits.py
      - ${lib}/corpus/tables/numbers.py
      - ${lib}/corpus/tables/records.py
      - ${lib}/targets
      - ${lib}/text/hashed_words.py
      - ${lib}/text/markup.py
      - ${lib}/text/privacy.py
      - ${lib}/text/subwords.py
      - ${lib}/text/vector_files.py
      - ${lib}/text/vectors.py
      - ${lib}/text/vocabulary.py
    outs:
      - data/vectors.parquet
      - data/subwords.safetensors

  paragraphs:
    cmd: python -m stages paragraphs
    deps:
      - data/plan/paragraphs.json
      - data/split.parquet
      - data/tokens.parquet
      - data/vocabulary.parquet
      - ${lib}/steps/paragraphs.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/parts.py
      - ${lib}/text/hashed_words.py
      - ${lib}/text/markup.py
      - ${lib}/text/paragraphs.py
      - ${lib}/text/privacy.py
      - ${lib}/text/vocabulary.py
    outs:
      - data/paragraphs.parquet
      - data/paragraphs.safetensors

  parse:
    cmd: python -m stages parse
    deps:
      - data/plan/parse.json
      - data/budget/parse.json
      - data/documents.parquet
      - data/tokens.parquet
      - data/language.txt
      - ${lib}/steps/parse.py
      - ${lib}/discourse
      - ${lib}/members/encoder/card.py
      - ${lib}/members/encoder/export.py
      - ${lib}/members/encoder/export_cache.py
      - ${lib}/members/encoder/export_check.py
      - ${lib}/members/encoder/for_parser.py
      - ${lib}/members/encoder/fused_attention.py
      - ${lib}/members/encoder/hub.py
      - ${lib}/members/encoder/layout.py
      - ${lib}/members/encoder/outliers.py
      - ${lib}/members/encoder/pieces.py
      - ${lib}/members/encoder/pooling.py
      - ${lib}/members/encoder/pretrained.py
      - ${lib}/ragged/indices.py
      - ${lib}/text/cleaning.py
      - ${lib}/text/language_codes.py
      - ${lib}/text/markup.py
    outs:
      - data/trees.parquet

  transform:
    cmd: python -m stages transform
    deps:
      - data/plan/transform.json
      - data/documents.parquet
      - data/tokens.parquet
      - data/trees.parquet
      - data/language.txt
      - ${lib}/steps/transform.py
      - ${lib}/discourse/relations.py
      - ${lib}/discourse/selection.py
      - ${lib}/members/encoder/export_cache.py
      - ${lib}/members/encoder/hub.py
      - ${lib}/members/encoder/layout.py
      - ${lib}/members/encoder/pieces.py
      - ${lib}/members/encoder/pooling.py
      - ${lib}/members/encoder/pretrained.py
      - ${lib}/members/inputs/alphabet.py
      - ${lib}/members/inputs/encoding.py
      - ${lib}/members/inputs/extras.py
      - ${lib}/members/inputs/units.py
      - ${lib}/members/network/extras.py
      - ${lib}/members/network/layers/transformer.py
      - ${lib}/ragged/batch.py
      - ${lib}/ragged/indices.py
      - ${lib}/text/hashed_words.py
      - ${lib}/text/markup.py
      - ${lib}/text/privacy.py
      - ${lib}/text/subwords.py
      - ${lib}/text/vocabulary.py
    outs:
      - data/transformed.parquet
      - data/transformer.safetensors

  ngrams:
    cmd: python -m stages ngrams
    deps:
      - data/plan/ngrams.json
      - data/budget/ngrams.json
      - data/split.parquet
      - data/tokens.parquet
      - ${lib}/steps/ngrams.py
      - ${lib}/corpus/classes.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/parts.py
      - ${lib}/corpus/slips.py
      - ${lib}/corpus/tables/limits.py
      - ${lib}/corpus/tables/numbers.py
      - ${lib}/corpus/tables/records.py
      - ${lib}/members/inputs/blocks.py
      - ${lib}/members/ngrams
      - ${lib}/ragged/indices.py
      - ${lib}/targets
      - ${lib}/text/hashed_words.py
      - ${lib}/text/markup.py
      - ${lib}/text/privacy.py
    outs:
      - data/ngrams.safetensors
      - data/ngram_scores.safetensors

  teach:
    cmd: python -m stages teach
    deps:
      - ${lib}/steps/teach.py
      - ${lib}/corpus/classes.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/parts.py
      - ${lib}/corpus/slips.py
      - ${lib}/corpus/tables/limits.py
      - ${lib}/corpus/tables/numbers.py
      - ${lib}/corpus/tables/records.py
      - ${lib}/corpus/text_keys.py
      - ${lib}/members/encoder/batched.py
      - ${lib}/members/encoder/card.py
      - ${lib}/members/encoder/export.py
      - ${lib}/members/encoder/export_cache.py
      - ${lib}/members/encoder/export_check.py
      - ${lib}/members/encoder/fused_attention.py
      - ${lib}/members/encoder/gpu.py
      - ${lib}/members/encoder/hub.py
      - ${lib}/members/encoder/layout.py
      - ${lib}/members/encoder/omission.py
      - ${lib}/members/encoder/outliers.py
      - ${lib}/members/encoder/pieces.py
      - ${lib}/members/encoder/pooling.py
      - ${lib}/members/encoder/pretrained.py
      - ${lib}/members/encoder/reading.py
      - ${lib}/members/encoder/slots.py
      - ${lib}/members/encoder/stored.py
      - ${lib}/members/encoder/window_cache.py
      - ${lib}/members/inputs/pool.py
      - ${lib}/members/lessons.py
      - ${lib}/members/ngrams/characters.py
      - ${lib}/members/ngrams/counting.py
      - ${lib}/members/ngrams/linear.py
      - ${lib}/members/ngrams/products.py
      - ${lib}/members/ngrams/words.py
      - ${lib}/members/student
      - ${lib}/ragged/indices.py
      - ${lib}/stack/teaching
      - ${lib}/targets
      - ${lib}/text/hash_index.py
      - ${lib}/text/hashed_words.py
      - ${lib}/text/markup.py
      - ${lib}/text/privacy.py
      - data/plan/teach.json
      - data/budget/teach.json
      - data/documents.parquet
      - data/split.parquet
      - data/tokens.parquet
      - data/encoder
      - data/encodings.parquet
    outs:
      - data/lessons.safetensors
      - data/student.safetensors

  baseline:
    cmd: python -m stages baseline
    deps:
      - data/plan/baseline.json
      - data/budget/baseline.json
      - data/split.parquet
      - data/tokens.parquet
      - data/ngrams.safetensors
      - data/ngram_scores.safetensors
      - ${lib}/steps/baseline.py
      - ${lib}/corpus/classes.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/parts.py
      - ${lib}/corpus/slips.py
      - ${lib}/corpus/tables/limits.py
      - ${lib}/corpus/tables/numbers.py
      - ${lib}/corpus/tables/records.py
      - ${lib}/members/baselines/features.py
      - ${lib}/members/baselines/linear.py
      - ${lib}/members/baselines/nbsvm.py
      - ${lib}/members/inputs/blocks.py
      - ${lib}/members/ngrams
      - ${lib}/ragged/indices.py
      - ${lib}/steps/ngrams.py
      - ${lib}/targets
      - ${lib}/text/hashed_words.py
      - ${lib}/text/markup.py
      - ${lib}/text/privacy.py
      - ${lib}/text/vocabulary.py
    outs:
      - data/baselines.parquet

  train:
    cmd: python -m stages train
    deps:
      - data/plan/train.json
      - data/budget/train.json
      - data/documents.parquet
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
      - data/lessons.safetensors
      - data/student.safetensors
      - data/language.txt
      - data/splitter.json
      - ${lib}/steps/train.py
      - ${lib}/config
      - ${lib}/corpus/chance.py
      - ${lib}/corpus/classes.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/parts.py
      - ${lib}/corpus/slips.py
      - ${lib}/corpus/splits.py
      - ${lib}/corpus/tables/cells.py
      - ${lib}/corpus/tables/limits.py
      - ${lib}/corpus/tables/names.py
      - ${lib}/corpus/tables/numbers.py
      - ${lib}/corpus/tables/records.py
      - ${lib}/corpus/text_keys.py
      - ${lib}/discourse/features.py
      - ${lib}/discourse/pretrained.py
      - ${lib}/discourse/relations.py
      - ${lib}/discourse/weights
      - ${lib}/discourse/weights_file.py
      - ${lib}/members
      - ${lib}/ragged
      - ${lib}/stack/calibration.py
      - ${lib}/stack/cascade.py
      - ${lib}/stack/custom_parts.py
      - ${lib}/stack/description.py
      - ${lib}/stack/edits.py
      - ${lib}/stack/explain/contributions.py
      - ${lib}/stack/explain/recurring.py
      - ${lib}/stack/explain/reliance.py
      - ${lib}/stack/explain/sharing.py
      - ${lib}/stack/familiarity.py
      - ${lib}/stack/files.py
      - ${lib}/stack/folder.py
      - ${lib}/stack/held_out.py
      - ${lib}/stack/history.py
      - ${lib}/stack/learned.py
      - ${lib}/stack/limits.py
      - ${lib}/stack/promising.py
      - ${lib}/stack/selection.py
      - ${lib}/stack/shortness.py
      - ${lib}/stack/stack.py
      - ${lib}/stack/trials.py
      - ${lib}/stack/weighing.py
      - ${lib}/steps/budgeting/outcome.py
      - ${lib}/steps/reliance.py
      - ${lib}/steps/untrained.py
      - ${lib}/targets
      - ${lib}/text/cleaning.py
      - ${lib}/text/filler.py
      - ${lib}/text/first_rules.py
      - ${lib}/text/hash_index.py
      - ${lib}/text/hashed_words.py
      - ${lib}/text/ignoring.py
      - ${lib}/text/language_codes.py
      - ${lib}/text/lists.py
      - ${lib}/text/markup.py
      - ${lib}/text/paragraphs.py
      - ${lib}/text/privacy.py
      - ${lib}/text/scripts.py
      - ${lib}/text/spacy_rules.py
      - ${lib}/text/splitter.py
      - ${lib}/text/subwords.py
      - ${lib}/text/tokenize.py
      - ${lib}/text/vocabulary.py
    outs:
      - data/model
      - data/history.json

  evaluate:
    cmd: python -m stages evaluate
    deps:
      - data/plan/evaluate.json
      - data/budget/evaluate.json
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
      - data/shortcuts.json
      - ${lib}/steps/evaluate.py
      - ${lib}/config
      - ${lib}/corpus/chance.py
      - ${lib}/corpus/classes.py
      - ${lib}/corpus/groups.py
      - ${lib}/corpus/ignored.py
      - ${lib}/corpus/labels.py
      - ${lib}/corpus/language_advice.py
      - ${lib}/corpus/parts.py
      - ${lib}/corpus/slips.py
      - ${lib}/corpus/tables
      - ${lib}/corpus/text_keys.py
      - ${lib}/discourse/relations.py
      - ${lib}/members
      - ${lib}/ragged
      - ${lib}/stack/custom_parts.py
      - ${lib}/stack/description.py
      - ${lib}/stack/drift.py
      - ${lib}/stack/explain
      - ${lib}/stack/familiarity.py
      - ${lib}/stack/files.py
      - ${lib}/stack/folder.py
      - ${lib}/stack/held_out.py
      - ${lib}/stack/learned.py
      - ${lib}/stack/promise_results.py
      - ${lib}/stack/rules.py
      - ${lib}/stack/shortcuts/findings.py
      - ${lib}/stack/shortness.py
      - ${lib}/stack/stack.py
      - ${lib}/targets
      - ${lib}/text/cleaning.py
      - ${lib}/text/filler.py
      - ${lib}/text/hash_index.py
      - ${lib}/text/hashed_words.py
      - ${lib}/text/ignoring.py
      - ${lib}/text/language.py
      - ${lib}/text/language_codes.py
      - ${lib}/text/markup.py
      - ${lib}/text/paragraphs.py
      - ${lib}/text/privacy.py
      - ${lib}/text/splitter.py
      - ${lib}/text/subwords.py
      - ${lib}/text/vocabulary.py
    outs:
      # These two name or quote documents, so they stay out of git.
      - data/predictions.parquet
      - data/mistakes.html
      - data/report.html
      - metrics/scores.json: { cache: false }
      - metrics/plots: { cache: false }
    metrics:
      - metrics/test.json: { cache: false }

  report:
    cmd: python -m stages report
    # A stage restored from the cache logs nothing, so this one always checks that MLflow has the run.
    always_changed: true
    deps:
      - data/plan/report.json
      - data/budget/report.json
      - data/documents.parquet
      - data/model
      - data/history.json
      - data/mistakes.html
      - data/report.html
      - data/shortcuts.json
      - metrics/data.json
      - metrics/scores.json
      - metrics/test.json
    outs:
      # `docstrata experiments` reads this from each experiment's commit.
      - metrics/settings.json: { cache: false }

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
