# The table of Ji and Smith (2017).
# studies/declaration.py describes a cell's fields.
cells:
  yelp-full-additive: { dataset: yelp-full, model: discourse-additive, published: 68.5 }
  yelp-full-root: { dataset: yelp-full, model: discourse-root, published: 54.3, against: yelp-full-additive }
  yelp-full-unlabeled: { dataset: yelp-full, model: discourse-unlabeled, published: 71.3, against: yelp-full-additive }
  yelp-full-full: { dataset: yelp-full, model: discourse-full, published: 71.8, against: yelp-full-additive, table: [discourse, variants] }
  yelp-full-han: { dataset: yelp-full, model: han, published: 71.0, against: yelp-full-additive }
  yelp-full-majority: { dataset: yelp-full, model: majority, table: [] }

  mfc-additive: { dataset: mfc, model: discourse-additive, folds: 10, published: 57.6 }
  mfc-root: { dataset: mfc, model: discourse-root, folds: 10, published: 51.2, against: mfc-additive }
  mfc-unlabeled: { dataset: mfc, model: discourse-unlabeled, folds: 10, published: 58.4, against: mfc-additive }
  mfc-full: { dataset: mfc, model: discourse-full, folds: 10, published: 56.3, against: mfc-additive }
  mfc-majority: { dataset: mfc, model: majority, folds: 10, table: [] }

  # In place of GloVe's vectors, Debates has quick ones of its own text.
  debates-additive: { dataset: debates, model: discourse-additive, published: 69.0, settings: &quick { embed.width: 100, embed.subwords: false, embed.epochs: 8 } }
  debates-root: { dataset: debates, model: discourse-root, settings: *quick, published: 60.3, against: debates-additive }
  debates-unlabeled: { dataset: debates, model: discourse-unlabeled, settings: *quick, published: 75.7, against: debates-additive, table: [discourse, variants] }
  debates-full: { dataset: debates, model: discourse-full, settings: *quick, published: 74.2, against: debates-additive, table: [discourse, variants] }
  debates-depth: { dataset: debates, model: discourse-depth, settings: *quick, against: debates-additive }
  # HAN and two baselines borrow this cell's vectors, which are wider and have subwords.
  debates-vectors: { dataset: debates, model: discourse-unlabeled, variant: vectors with subwords, table: [] }
  debates-han: { dataset: debates, model: han, vectors_from: debates-vectors, against: debates-additive }
  debates-majority: { dataset: debates, model: majority, table: discourse-baselines }
  debates-bow: { dataset: debates, model: bow, table: discourse-baselines }
  debates-bow-tfidf: { dataset: debates, model: bow-tfidf, table: discourse-baselines }
  debates-ngrams: { dataset: debates, model: ngrams, table: discourse-baselines }
  debates-ngrams-tfidf: { dataset: debates, model: ngrams-tfidf, table: discourse-baselines }
  debates-bag-of-means: { dataset: debates, model: bag-of-means, vectors_from: debates-vectors, table: discourse-baselines }
  debates-svm-unigrams: { dataset: debates, model: svm-unigrams, table: discourse-baselines }
  debates-svm-bigrams: { dataset: debates, model: svm-bigrams, table: discourse-baselines }
  debates-svm-text-features: { dataset: debates, model: svm-text-features, table: discourse-baselines }
  debates-svm-average-sg: { dataset: debates, model: svm-average-sg, vectors_from: debates-vectors, table: discourse-baselines }
  debates-tfidf-svm: { dataset: debates, model: tfidf-svm, table: discourse-baselines }
  debates-nbsvm: { dataset: debates, model: nbsvm, table: discourse-baselines }
  debates-fasttext: { dataset: debates, model: fasttext, table: discourse-baselines }

  # The paper's GloVe vectors are replaced by fastText's, trained once on IMDb reviews.
  movies-additive: { dataset: movies, model: discourse-additive, folds: 10, vectors_from: han/sample-han, published: 82.7 }
  movies-root: { dataset: movies, model: discourse-root, folds: 10, vectors_from: han/sample-han, published: 68.7, against: movies-additive }
  movies-unlabeled: { dataset: movies, model: discourse-unlabeled, folds: 10, vectors_from: han/sample-han, published: 83.1, against: movies-additive }
  movies-full: { dataset: movies, model: discourse-full, folds: 10, vectors_from: han/sample-han, published: 79.5, against: movies-additive }
  movies-depth: { dataset: movies, model: discourse-depth, folds: 10, vectors_from: han/sample-han, against: movies-additive }
  movies-majority: { dataset: movies, model: majority, folds: 10, table: discourse-baselines }
  movies-bow: { dataset: movies, model: bow, folds: 10, table: discourse-baselines }
  movies-bow-tfidf: { dataset: movies, model: bow-tfidf, folds: 10, table: discourse-baselines }
  movies-svm-unigrams: { dataset: movies, model: svm-unigrams, folds: 10, table: discourse-baselines }
  movies-svm-bigrams: { dataset: movies, model: svm-bigrams, folds: 10, table: discourse-baselines }
  movies-svm-average-sg: { dataset: movies, model: svm-average-sg, folds: 10, vectors_from: strata/imdb, table: discourse-baselines }
  movies-tfidf-svm: { dataset: movies, model: tfidf-svm, folds: 10, table: discourse-baselines }
  movies-nbsvm: { dataset: movies, model: nbsvm, folds: 10, table: discourse-baselines }

  bills-additive: { dataset: bills, model: discourse-additive, published: 80.1 }
  bills-root: { dataset: bills, model: discourse-root, published: 70.5, against: bills-additive }
  bills-unlabeled: { dataset: bills, model: discourse-unlabeled, published: 78.4, against: bills-additive }
  bills-full: { dataset: bills, model: discourse-full, published: 77.0, against: bills-additive }
  bills-majority: { dataset: bills, model: majority, table: [] }
