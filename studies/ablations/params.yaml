# Each cell changes one thing in the cell that it is tested against.
# studies/declaration.py describes a cell's fields.
cells:
  # Parsed against trivial trees.
  yelp-restaurants-full: { dataset: yelp-restaurants, model: discourse-full, table: [trees, attention, parser-size] }
  debates-chain: { dataset: debates, model: discourse-unlabeled, variant: chain trees, settings: { parse.trees: chain }, against: discourse/debates-unlabeled, table: trees }
  debates-flat: { dataset: debates, model: discourse-unlabeled, variant: flat trees, settings: { parse.trees: flat }, against: discourse/debates-unlabeled, table: trees }
  movies-chain: { dataset: movies, model: discourse-unlabeled, variant: chain trees, folds: 10, vectors_from: strata/imdb, settings: { parse.trees: chain }, against: discourse/movies-unlabeled, table: trees }
  movies-flat: { dataset: movies, model: discourse-unlabeled, variant: flat trees, folds: 10, vectors_from: strata/imdb, settings: { parse.trees: flat }, against: discourse/movies-unlabeled, table: trees }
  yelp-restaurants-chain: { dataset: yelp-restaurants, model: discourse-full, variant: chain trees, settings: { parse.trees: chain }, against: yelp-restaurants-full, table: trees }
  yelp-restaurants-flat: { dataset: yelp-restaurants, model: discourse-full, variant: flat trees, settings: { parse.trees: flat }, against: yelp-restaurants-full, table: trees }

  # Sigmoid against softmax attention.
  debates-softmax: { dataset: debates, model: discourse-full, variant: softmax attention, settings: { model.tree_attention: softmax }, against: discourse/debates-full, table: attention }
  movies-softmax: { dataset: movies, model: discourse-full, variant: softmax attention, folds: 10, vectors_from: strata/imdb, settings: { model.tree_attention: softmax }, against: discourse/movies-full, table: attention }
  yelp-restaurants-softmax: { dataset: yelp-restaurants, model: discourse-full, variant: softmax attention, settings: { model.tree_attention: softmax }, against: yelp-restaurants-full, table: attention }
  yelp-full-softmax: { dataset: yelp-full, model: discourse-full, variant: softmax attention, settings: { model.tree_attention: softmax }, published: 70.3, against: discourse/yelp-full-full, table: attention }

  # The parser trained on a part of its data. The shipped parser had all of it.
  parser-25: { dataset: yelp-restaurants, model: discourse-full, variant: parser on 25% of its data, parser_fraction: 0.25, against: yelp-restaurants-full, table: parser-size }
  parser-50: { dataset: yelp-restaurants, model: discourse-full, variant: parser on 50% of its data, parser_fraction: 0.5, against: yelp-restaurants-full, table: parser-size }
  parser-75: { dataset: yelp-restaurants, model: discourse-full, variant: parser on 75% of its data, parser_fraction: 0.75, against: yelp-restaurants-full, table: parser-size }

  # fastText against random vectors.
  imdb-random: { dataset: imdb, model: han, variant: random vectors, settings: { embed.source: random }, against: hahnn/imdb-han, table: vectors }
  movies-random: { dataset: movies, model: discourse-unlabeled, variant: random vectors, folds: 10, settings: { embed.source: random }, against: discourse/movies-unlabeled, table: vectors }
