# Each cell changes one thing in the cell that it is tested against.
# studies/declaration.py describes a cell's fields.
cells:
  # Whether trees help. Two folds test every review of Movies once.
  # They halve its training reviews, so it gets more epochs.
  movies-additive: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-additive, variant: two folds, table: trees,
    settings: &movies { train.epochs: 20, train.patience: 5 } }
  movies-unlabeled: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: two folds, against: movies-additive, table: trees,
    settings: *movies }
  movies-full: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-full, variant: two folds, against: movies-additive, table: trees,
    settings: *movies }
  movies-depth: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-depth, variant: two folds, against: movies-additive, table: trees,
    settings: *movies }
  movies-random: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: random trees, against: movies-unlabeled, table: trees,
    settings: { <<: *movies, parse.trees: random } }
  movies-li: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: "Li's conversion", against: movies-unlabeled, table: trees,
    settings: { <<: *movies, parse.conversion: li } }
  movies-gates: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: output gates from 0, against: movies-unlabeled, table: trees,
    settings: { <<: *movies, model.output_gate_bias: 0 } }
  movies-rate: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-full, variant: relations at the whole rate, against: movies-full, table: trees,
    settings: { <<: *movies, train.relations_rate: 1 } }

  # With the settings of studies/discourse.
  debates-random: { dataset: debates, model: discourse-unlabeled, variant: random trees, against: discourse/debates-unlabeled, table: variants,
    settings: { <<: &quick { embed.width: 100, embed.subwords: false, embed.epochs: 8 }, parse.trees: random } }
  debates-flat: { dataset: debates, model: discourse-unlabeled, variant: flat trees, against: discourse/debates-unlabeled, table: variants,
    settings: { <<: *quick, parse.trees: flat } }
  debates-li: { dataset: debates, model: discourse-unlabeled, variant: "Li's conversion", against: discourse/debates-unlabeled, table: variants,
    settings: { <<: *quick, parse.conversion: li } }
  debates-softmax: { dataset: debates, model: discourse-full, variant: softmax attention, against: discourse/debates-full, table: variants,
    settings: { <<: *quick, model.tree_attention: softmax } }
  yelp-full-softmax: { dataset: yelp-full, model: discourse-full, variant: softmax attention, settings: { model.tree_attention: softmax }, published: 70.3, against: discourse/yelp-full-full, table: variants }

  # The tree models from here on were recorded with Li's conversion, and with output gates that start from 0.
  movies-strong-additive: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-additive, variant: strong parser, table: strong,
    settings: &movies-strong { <<: *movies, parse.weights: strong } }
  movies-strong-root: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-root, variant: strong parser, against: movies-strong-additive, table: strong,
    settings: *movies-strong }
  movies-strong-unlabeled: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: "strong parser, Li's conversion", against: movies-strong-additive, table: strong,
    settings: { <<: [*movies-strong, &li { parse.conversion: li, model.output_gate_bias: 0 }] } }
  movies-strong-self-attention: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-additive, variant: "strong parser, self-attention", against: movies-strong-additive, table: strong,
    settings: { <<: *movies-strong, model.composer: self-attention } }

  debates-strong-additive: { dataset: debates, model: discourse-additive, variant: strong parser, table: strong,
    settings: &debates-strong { <<: *quick, parse.weights: strong } }
  debates-strong-root: { dataset: debates, model: discourse-root, variant: strong parser, against: debates-strong-additive, table: strong,
    settings: *debates-strong }
  debates-strong-unlabeled: { dataset: debates, model: discourse-unlabeled, variant: "strong parser, Li's conversion", against: debates-strong-additive, table: strong,
    settings: { <<: [*debates-strong, *li] } }
  debates-strong-self-attention: { dataset: debates, model: discourse-additive, variant: "strong parser, self-attention", against: debates-strong-additive, table: strong,
    settings: { <<: *debates-strong, model.composer: self-attention } }

  # The gold-only parser, trained on a part of its data.
  parser-100: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: parser on 100% of its data, parser_fraction: 1.0, table: parser-size,
    settings: { <<: [*movies, *li] } }
  parser-50: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: parser on 50% of its data, parser_fraction: 0.5, against: parser-100, table: parser-size,
    settings: { <<: [*movies, *li] } }
  parser-25: { dataset: movies, folds: 2, vectors_from: han/sample-han, model: discourse-unlabeled, variant: parser on 25% of its data, parser_fraction: 0.25, against: parser-100, table: parser-size,
    settings: { <<: [*movies, *li] } }

  # Composers over the frozen encoder's vectors, which all the folds and cells share.
  encoder-mean: { dataset: imdb-sample, folds: 5, model: discourse-encoder, variant: mean, table: encoder,
    settings: { <<: &encoded { data.sample: 1000, data.unlabelled: false }, model.composer: mean } }
  encoder-tree: { dataset: imdb-sample, folds: 5, model: discourse-encoder, variant: "Li's conversion", against: encoder-mean, table: encoder,
    settings: { <<: *encoded, parse.conversion: li } }
  encoder-self-attention: { dataset: imdb-sample, folds: 5, model: discourse-encoder, variant: self-attention, against: encoder-mean, table: encoder,
    settings: { <<: *encoded, model.composer: self-attention } }
