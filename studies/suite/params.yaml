# docstrata beside its peers. README.md explains the settings.
# A result counts as not run once the settings of its cell change here.

# A corpus is DOCSTRATA_DATA/suite/NAME.parquet, or else has a reader in corpora.py.
# One that is not listed here is scored by accuracy.
scoring:
  reuters: { metric: micro_f1 }
  goemotions: { metric: micro_f1 }
  readability: { metric: pearson }
  screening: { metric: average_precision, positive: include }

# A module is a file under systems/. Each gets the labelled texts, and also what it `reads`.
systems:
  # docstrata's settings are keys of the project's params.yaml.
  docstrata: { module: docstrata, reads: [unlabelled] }
  docstrata-labelled: { module: docstrata }
  docstrata-fast: { module: docstrata, reads: [unlabelled], settings: { model: fast } }
  docstrata-30m: { module: docstrata, settings: { time: 30m } }
  docstrata-columns: { module: docstrata, reads: [columns] }
  tfidf-svm:
    module: tfidf_svm
    settings: { costs: [0.1, 1, 10], folds: 5 }
  tfidf-columns:
    module: tfidf_columns
    reads: [columns]
    settings: { costs: [0.3, 1, 3, 10, 30], longest_phrases: [1, 2], folds: 5 }
  fasttext:
    module: fasttext
    # Character n-grams or millions of buckets would let one trial use up a short search.
    settings: { held_out: 0.2, fixed: { minn: 0, maxn: 0, bucket: 200000 } }
  fasttext-pairs:
    module: fasttext
    settings: { fixed: { wordNgrams: 2, lr: 1.0, epoch: 100, dim: 50, bucket: 200000 } }
  fasttext-autotune:
    module: fasttext
    settings: { held_out: 0.2, seconds: 300 }
  nearest-name:
    module: nearest_name
    settings: { encoder: intfloat/e5-small-v2, most_pieces: 256 }
  nli:
    module: nli
    settings: { model: facebook/bart-large-mnli }
  fine-tuned:
    module: fine_tuned
    settings: { body: intfloat/e5-small-v2, prefix: "query: ", batch_size: 16, most_tokens: 128 }
  setfit:
    module: setfit
    requirements: setfit.txt
    settings:
      body: intfloat/e5-small-v2
      revision: ffb93f3bd4047442299a41ebb6fa998a38507c52
      prefix: "query: "
      steps: 60
      tuning_tokens: 128
      bfloat16: true
      costs: [1, 10, 100, 1000]
      folds: 5
  setfit-full:
    module: setfit_full
    requirements: setfit.txt
    settings: { body: sentence-transformers/all-MiniLM-L6-v2, iterations: 20 }

# Each line of `cells` runs its systems on the group's corpora, or on those that it names.
# `draws` gives the number of draws for each number of labelled rows. With no `test_sample`, all rows are scored.
groups:
  unlabelled:
    corpora: [newsgroups, ohsumed, imdb, ag_news, clothing, banking77, clinc150]
    table_rows: 4000
    test_sample: 1000
    is_timed: true
    cells:
      - { systems: [docstrata, docstrata-fast, nearest-name], draws: { 0: 1 } }
      - { systems: [docstrata, docstrata-labelled, docstrata-fast], draws: { 200: 3, 1000: 1 } }
      - { systems: [tfidf-svm, fasttext-pairs], draws: { 200: 3, 1000: 1 } }
      - { systems: [nli], corpora: [ag_news, clothing], draws: { 0: 1 }, test_sample: 100 }
      - { systems: [nli], corpora: [imdb], draws: { 0: 1 }, test_sample: 40 }
      - { systems: [fasttext-autotune], corpora: [ag_news, banking77], draws: { 1000: 1 } }
      - { systems: [setfit-full], corpora: [banking77], draws: { 200: 1 } }
      - { systems: [fine-tuned], corpora: [ag_news], draws: { 1000: 1 }, settings: { epochs: 3, rate: 0.00005 } }
      # A new head of 77 classes needs more steps, and larger ones.
      - { systems: [fine-tuned], corpora: [banking77], draws: { 1000: 1 }, settings: { epochs: 10, rate: 0.0001 } }

  intents:
    corpora: [banking77, clinc150]
    cells:
      - { systems: [docstrata, docstrata-30m, tfidf-svm], corpora: [banking77], draws: { shot10: 1 } }
      - { systems: [docstrata, docstrata-30m, tfidf-svm], corpora: [clinc150], draws: { shot5: 1 } }
      - { systems: [docstrata, tfidf-svm], draws: { all: 1 } }

  columns:
    corpora: [clothing]
    cells:
      - { systems: [docstrata-columns, tfidf-columns, docstrata, tfidf-svm], draws: { 1000: 1, all: 1 } }

  labelled:
    corpora: [newsgroups, ohsumed, issues, movie_rationales, imdb]
    test_sample: 1000
    cells:
      - { systems: [docstrata, tfidf-svm], draws: { 200: 3, 1000: 3 } }
      - { systems: [docstrata, tfidf-svm], draws: { all: 1 }, test_sample: 8000 }
      # A short search seldom gets away from the default start, which learns next to nothing from few rows.
      - systems: [fasttext]
        draws: { 200: 3 }
        settings: &fasttext-200 { seconds: 10, start: { lr: 1.0, dim: 50, epoch: 100 } }
      - systems: [fasttext]
        draws: { 1000: 3 }
        settings: &fasttext-1000 { seconds: 20, start: { lr: 1.0, dim: 50, epoch: 50 } }
      - systems: [fasttext]
        draws: { all: 1 }
        test_sample: 8000
        settings: &fasttext-all { seconds: 90, start: { lr: 1.0, dim: 50, epoch: 25 } }
      - { systems: [setfit], draws: { 200: 1 } }

  further:
    corpora: [reuters, readability, gnad]
    test_sample: 1000
    cells:
      - { systems: [docstrata, tfidf-svm], draws: { 200: 3 } }
      # gnad has 428 training rows, and fastText predicts no number.
      - { systems: [docstrata, tfidf-svm], corpora: [reuters, readability], draws: { 1000: 3 } }
      - { systems: [docstrata, tfidf-svm], draws: { all: 1 }, test_sample: 8000 }
      - { systems: [fasttext], corpora: [reuters, gnad], draws: { 200: 3 }, settings: *fasttext-200 }
      - { systems: [fasttext], corpora: [reuters], draws: { 1000: 3 }, settings: *fasttext-1000 }
      - { systems: [fasttext], corpora: [reuters, gnad], draws: { all: 1 }, test_sample: 8000, settings: *fasttext-all }
      - { systems: [docstrata, tfidf-svm], corpora: [goemotions, tweets_8_languages], draws: { 1000: 1 }, test_sample: 8000 }
      - { systems: [docstrata, tfidf-svm], corpora: [screening], draws: { all: 1 }, test_sample: 8000 }

  budgeted:
    corpora: [goemotions]
    cells:
      - { systems: [docstrata-30m], draws: { 1000: 1 }, test_sample: 8000 }
