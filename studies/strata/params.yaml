# Our own network and n-gram model, without the encoder. The suite study has the whole stack.
# studies/declaration.py describes a cell's fields.

cells:
  imdb: { dataset: imdb, model: strata, settings: &two { model.encoder: none, model.ngram_search: false } }
  imdb-sample: { dataset: imdb-sample, model: strata, seeds: 5, settings: *two }
  # The folds share vectors from IMDb's text. Those cover rare words too, so every word is kept.
  movies: { dataset: movies, model: strata, folds: 10, settings: { <<: *two, vocab.min_count: 1 }, vectors_from: imdb }
  debates: { dataset: debates, model: strata, settings: *two }
  yelp-restaurants: { dataset: yelp-restaurants, model: strata, settings: { <<: *two, split.stable: false } }
  movies-transformer: { dataset: movies, model: strata, folds: 10, variant: frozen all-MiniLM-L6-v2, against: movies,
    settings: { <<: *two, model.transformer: sentence-transformers/all-MiniLM-L6-v2, model.units: sentences } }
  movies-transformer-plain: { dataset: movies, model: strata, folds: 10, variant: frozen all-MiniLM-L6-v2 without adversarial training, against: movies,
    settings: { <<: *two, model.transformer: sentence-transformers/all-MiniLM-L6-v2, model.units: sentences, train.adversarial: 0 } }

  # One change at a time, with 1,600 reviews to train on and 2,400 to validate on.
  # For speed, they start from a narrower network without adversarial training.
  # The gold-only parser (parser_fraction), Li's conversion, the lack of a warm-up and split.stable are as the results were recorded.
  levers: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: the start, vectors_from: imdb,
    settings: &small { <<: *two, parse.conversion: li, train.warmup: 0, train.adversarial_cap: 0, data.sample: 4000, data.unlabelled: false, split.test: 0, split.validation: 0.6, model.hidden: 32, train.epochs: 4, train.adversarial: 0 } }
  adversarial: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: adversarial training, against: levers, vectors_from: imdb,
    settings: { <<: *small, train.adversarial: 1.25 } }
  no-skipping: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: every document in every epoch, against: levers, vectors_from: imdb,
    settings: { <<: *small, train.skip_easy: false } }
  constant-rate: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: constant learning rate, against: levers, vectors_from: imdb,
    settings: { <<: *small, train.schedule: constant } }
  no-averaging: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: no weight averaging, against: levers, vectors_from: imdb,
    settings: { <<: *small, train.average_epochs: 0 } }
  raw-vectors: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: vectors not standardised, against: levers, vectors_from: imdb,
    settings: { <<: *small, model.standardise_vectors: false } }
  tuned-vectors: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: vectors slowly tuned, against: levers, vectors_from: imdb,
    settings: { <<: *small, model.freeze_vectors: false } }
  word-dropout: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: word dropout of 0.1, against: levers, vectors_from: imdb,
    settings: { <<: *small, model.word_dropout: 0.1 } }
  ensemble: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: two networks, against: levers, vectors_from: imdb,
    settings: { <<: *small, model.members: 2 } }
  paragraph-vector: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: paragraph vector, against: levers, vectors_from: imdb,
    settings: { <<: *small, model.paragraph_vector: 100 } }
  sentences: { dataset: imdb-sample, model: strata, validation: true, table: levers, variant: sentences and no tree, against: levers, vectors_from: imdb,
    settings: { <<: *small, model.units: sentences } }
  own-vectors: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: no unlabelled text, against: levers,
    settings: { <<: *small } }
  subwords: { dataset: imdb-sample, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: no unlabelled text and subword vectors, against: own-vectors,
    settings: { <<: *small, model.subword_vectors: true } }

  # Which composer validation prefers, with the fast parser.
  guided: { dataset: imdb-sample, model: strata, validation: true, table: composers, variant: guided by the tree, vectors_from: han/sample-han,
    settings: &composers { <<: *two, parse.conversion: li, data.sample: 4000, data.unlabelled: false, split.test: 0, split.validation: 0.6, model.hidden: 32, train.epochs: 6, train.adversarial: 0 } }
  sequence: { dataset: imdb-sample, model: strata, validation: true, table: composers, variant: no tree, against: guided, vectors_from: han/sample-han,
    settings: { <<: *composers, model.composer: sequence } }
  self-attention: { dataset: imdb-sample, model: strata, validation: true, table: composers, variant: self-attention, against: guided, vectors_from: han/sample-han,
    settings: { <<: *composers, model.composer: self-attention } }

  ratings: { dataset: yelp-restaurants, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: the start, vectors_from: yelp-restaurants,
    settings: &ratings { <<: *small, split.stable: false } }
  ordinal: { dataset: yelp-restaurants, model: strata, parser_fraction: 1.0, validation: true, table: levers, variant: ordinal loss, against: ratings, vectors_from: yelp-restaurants,
    settings: { <<: *ratings, train.ordinal: true } }
