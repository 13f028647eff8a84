# docstrata beside its peers. README.md explains the settings.
# A result counts as not run once the settings of its cell change here.

# Each is DOCSTRATA_DATA/suite/NAME.parquet, or else has a reader in corpora.py.
corpora:
  - newsgroups
  - ohsumed
  - issues
  - movie_rationales
  - imdb

# Other targets and languages, which are left out of the means.
further_corpora:
  reuters: { metric: micro_f1, without: [setfit] }
  readability: { metric: pearson, without: [fasttext, setfit] }
  gnad: { metric: accuracy, without: [1000, setfit] } # it has 428 training rows

# The most test rows that a size other than "all" is scored on, and the most for "all". Only imdb has more.
test_sample: 1000
test_sample_for_all: 8000

# A system runs at the sizes that it lists. The settings of a size are added to those of the system.
systems:
  docstrata:
    # Settings are keys of the project's params.yaml, as in `settings: { train.time: 600 }`.
    sizes:
      200: { draws: 3 }
      1000: { draws: 3 }
      all: { draws: 1 }
  tfidf-svm:
    settings: { costs: [0.1, 1, 10], folds: 5 }
    sizes:
      200: { draws: 3 }
      1000: { draws: 3 }
      all: { draws: 1 }
  fasttext:
    # Character n-grams or millions of buckets would let one trial use up a short search.
    settings: { held_out: 0.2, fixed: { minn: 0, maxn: 0, bucket: 200000 } }
    sizes:
      # A short search seldom gets away from the default start, which learns next to nothing from few rows.
      200: { draws: 3, settings: { seconds: 10, start: { lr: 1.0, dim: 50, epoch: 100 } } }
      1000: { draws: 3, settings: { seconds: 20, start: { lr: 1.0, dim: 50, epoch: 50 } } }
      all: { draws: 1, settings: { seconds: 90, start: { lr: 1.0, dim: 50, epoch: 25 } } }
  setfit:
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
    sizes:
      200: { draws: 1 }
