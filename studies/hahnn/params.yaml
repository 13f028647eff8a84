# The table of Abreu et al. (2019). Its published figures are validation accuracy.
# studies/declaration.py describes a cell's fields.
cells:
  # IMDb's official split, which the paper does not report.
  imdb-han: { dataset: imdb, model: han }
  imdb-hahnn-cnn: { dataset: imdb, model: hahnn-cnn, against: imdb-han }
  imdb-hahnn-tcn: { dataset: imdb, model: hahnn-tcn, against: imdb-han }
  # Frozen, standardised vectors, which also read the unlabelled reviews, and a short, falling learning rate.
  imdb-han-frozen: { dataset: imdb, model: han, variant: frozen standardised vectors, vectors_from: strata/imdb, against: imdb-han,
    settings: &frozen { model.standardise_vectors: true, model.freeze_vectors: true, model.vector_dropout: 0, model.dropout: 0.2,
      train.lr: 0.004, train.schedule: linear, train.batch_size: 32, train.clip: 5, train.epochs: 2 } }
  imdb-hahnn-cnn-frozen: { dataset: imdb, model: hahnn-cnn, variant: frozen standardised vectors, vectors_from: strata/imdb, against: imdb-hahnn-cnn,
    settings: { <<: *frozen, train.lr: 0.002 } }
  imdb-hahnn-tcn-frozen: { dataset: imdb, model: hahnn-tcn, variant: frozen standardised vectors, vectors_from: strata/imdb, against: imdb-hahnn-tcn,
    settings: { <<: *frozen, train.lr: 0.002 } }

  # The paper holds out a tenth of all 50,000 reviews, and reports its best epoch on that tenth.
  # Here the tenth is shuffled and stratified, and the epoch is chosen on a further 5%.
  imdb-han-90-10: { dataset: imdb, model: han, variant: 90/10 split, published: 89.02,
    settings: &tenth { split.fold: 0, split.folds: 10, split.validation: 0.05, split.groups: false } }
  imdb-hahnn-cnn-90-10: { dataset: imdb, model: hahnn-cnn, variant: 90/10 split, settings: *tenth, published: 92.26, against: imdb-han-90-10 }
  imdb-hahnn-tcn-90-10: { dataset: imdb, model: hahnn-tcn, variant: 90/10 split, settings: *tenth, published: 95.17, against: imdb-han-90-10 }
  # This keeps its own vectors, since strata's have read some of the tenth.
  imdb-hahnn-tcn-90-10-frozen: { dataset: imdb, model: hahnn-tcn, variant: "90/10 split, frozen standardised vectors", against: imdb-hahnn-tcn-90-10,
    settings: { <<: [*tenth, *frozen], train.lr: 0.002 } }

  yelp-2018-han: { dataset: yelp-2018, model: han, published: 72.73 }
  yelp-2018-hahnn-cnn: { dataset: yelp-2018, model: hahnn-cnn, published: 73.28, against: yelp-2018-han }
  yelp-2018-hahnn-tcn: { dataset: yelp-2018, model: hahnn-tcn, published: 72.63, against: yelp-2018-han }
