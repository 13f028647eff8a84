# Our own model, beside the NB-SVM that every run fits.
# docs/studies.md describes a cell's fields.

cells:
  imdb: { dataset: imdb, model: strata }
  imdb-sample: { dataset: imdb-sample, model: strata }
  # The folds share vectors from IMDb's text. Those cover rare words too, so every word is kept.
  movies: { dataset: movies, model: strata, folds: 10, settings: { vocab.min_count: 1 }, vectors_from: imdb }
  debates: { dataset: debates, model: strata }
  yelp-restaurants: { dataset: yelp-restaurants, model: strata }
