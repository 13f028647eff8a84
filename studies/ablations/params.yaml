# Each cell changes one thing in the cell that it is tested against.
# studies/declaration.py describes a cell's fields.
cells:
  # With the settings of studies/discourse.
  debates-flat: { dataset: debates, model: discourse-unlabeled, parser_fraction: 1.0, variant: flat trees, settings: { parse.trees: flat }, against: discourse/debates-unlabeled, table: variants }
  debates-softmax: { dataset: debates, model: discourse-full, parser_fraction: 1.0, variant: softmax attention, settings: { model.tree_attention: softmax }, against: discourse/debates-full, table: variants }
  yelp-full-softmax: { dataset: yelp-full, model: discourse-full, variant: softmax attention, settings: { model.tree_attention: softmax }, published: 70.3, against: discourse/yelp-full-full, table: variants }

  # Whether trees help. Two folds test every review of Movies once.
  # They halve its training reviews, so it gets more epochs.
  movies-fast-additive: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-additive, variant: fast parser, table: trees,
    settings: &movies { train.epochs: 20, train.patience: 5 } }
  movies-fast-root: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-root, variant: fast parser, against: movies-fast-additive, table: trees,
    settings: *movies }
  movies-fast-unlabeled: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: fast parser, against: movies-fast-additive, table: trees,
    settings: *movies }
  movies-fast-full: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-full, variant: fast parser, against: movies-fast-additive, table: trees,
    settings: *movies }
  movies-fast-chain: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: "chain trees", against: movies-fast-unlabeled, table: trees,
    settings: { <<: *movies, parse.trees: chain } }
  movies-fast-random: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: "random trees", against: movies-fast-unlabeled, table: trees,
    settings: { <<: *movies, parse.trees: random } }

  movies-strong-additive: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-additive, variant: strong parser, table: trees,
    settings: &movies-strong { <<: *movies, parse.weights: strong } }
  movies-strong-root: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-root, variant: strong parser, against: movies-strong-additive, table: trees,
    settings: *movies-strong }
  movies-strong-unlabeled: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: strong parser, against: movies-strong-additive, table: trees,
    settings: *movies-strong }
  movies-strong-full: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-full, variant: strong parser, against: movies-strong-additive, table: trees,
    settings: *movies-strong }
  movies-strong-self-attention: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-additive, variant: "strong parser, self-attention", against: movies-strong-additive, table: trees,
    settings: { <<: *movies-strong, model.composer: self-attention } }

  # Debates, with the training settings of Movies and quick vectors of its own text.
  debates-fast-additive: { dataset: debates, model: discourse-additive, variant: fast parser, table: trees,
    settings: &debates-fast { embed.width: 100, embed.subwords: false, embed.epochs: 8,
      model.hidden: 32, train.lr: 0.003, train.batch_size: 16, train.epochs: 7, train.patience: 3, train.average_epochs: 0.5 } }
  debates-fast-root: { dataset: debates, model: discourse-root, variant: fast parser, against: debates-fast-additive, table: trees,
    settings: *debates-fast }
  debates-fast-unlabeled: { dataset: debates, model: discourse-unlabeled, variant: fast parser, against: debates-fast-additive, table: trees,
    settings: *debates-fast }
  debates-fast-full: { dataset: debates, model: discourse-full, variant: fast parser, against: debates-fast-additive, table: trees,
    settings: *debates-fast }
  debates-fast-chain: { dataset: debates, model: discourse-unlabeled, variant: "chain trees", against: debates-fast-unlabeled, table: trees,
    settings: { <<: *debates-fast, parse.trees: chain } }
  debates-fast-random: { dataset: debates, model: discourse-unlabeled, variant: "random trees", against: debates-fast-unlabeled, table: trees,
    settings: { <<: *debates-fast, parse.trees: random } }

  debates-strong-additive: { dataset: debates, model: discourse-additive, variant: strong parser, table: trees,
    settings: &debates-strong { <<: *debates-fast, parse.weights: strong } }
  debates-strong-root: { dataset: debates, model: discourse-root, variant: strong parser, against: debates-strong-additive, table: trees,
    settings: *debates-strong }
  debates-strong-unlabeled: { dataset: debates, model: discourse-unlabeled, variant: strong parser, against: debates-strong-additive, table: trees,
    settings: *debates-strong }
  debates-strong-full: { dataset: debates, model: discourse-full, variant: strong parser, against: debates-strong-additive, table: trees,
    settings: *debates-strong }
  debates-strong-self-attention: { dataset: debates, model: discourse-additive, variant: "strong parser, self-attention", against: debates-strong-additive, table: trees,
    settings: { <<: *debates-strong, model.composer: self-attention } }

  # The gold-only parser, trained on a part of its data.
  parser-100: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: parser on 100% of its data, parser_fraction: 1.0, table: parser-size,
    settings: *movies }
  parser-50: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: parser on 50% of its data, parser_fraction: 0.5, against: parser-100, table: parser-size,
    settings: *movies }
  parser-25: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: parser on 25% of its data, parser_fraction: 0.25, against: parser-100, table: parser-size,
    settings: *movies }

  # Composers over the frozen encoder's vectors, which all the folds and cells share.
  encoder-mean: { dataset: imdb-sample, folds: 5, model: discourse-encoder, variant: mean, table: encoder,
    settings: { <<: &encoded { data.sample: 1000, data.unlabelled: false }, model.composer: mean } }
  encoder-tree: { dataset: imdb-sample, folds: 5, model: discourse-encoder, against: encoder-mean, table: encoder, settings: *encoded }
  encoder-self-attention: { dataset: imdb-sample, folds: 5, model: discourse-encoder, variant: self-attention, against: encoder-mean, table: encoder,
    settings: { <<: *encoded, model.composer: self-attention } }
