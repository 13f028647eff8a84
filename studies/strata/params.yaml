# Our own model, beside the NB-SVM that every run fits.
# docs/studies.md describes a cell's fields.
cells:
  imdb: { dataset: imdb, model: strata, settings: { data.unlabelled: true } }
  imdb-sample: { dataset: imdb-sample, model: strata }
  movies: { dataset: movies, model: strata, folds: 10, settings: { data.extra_text: imdb }, vectors_from: imdb }
  debates: { dataset: debates, model: strata }
  yelp-restaurants: { dataset: yelp-restaurants, model: strata }

  # Settings are chosen on validation documents.
  imdb-sample-validation: { dataset: imdb-sample, model: strata, validation: true, table: levers }
