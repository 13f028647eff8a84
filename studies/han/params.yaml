# The table of Yang et al. (2016): a cell for each figure that it prints.
# studies/declaration.py describes a cell's fields.
cells:
  yelp-2013-majority: { dataset: yelp-2013, model: majority, published: 35.6 }
  yelp-2013-svm-unigrams: { dataset: yelp-2013, model: svm-unigrams, published: 58.9 }
  yelp-2013-svm-bigrams: { dataset: yelp-2013, model: svm-bigrams, published: 57.6 }
  yelp-2013-svm-text-features: { dataset: yelp-2013, model: svm-text-features, published: 59.8 }
  yelp-2013-svm-average-sg: { dataset: yelp-2013, model: svm-average-sg, published: 54.3 }
  yelp-2013-svm-sswe: { dataset: yelp-2013, model: svm-sswe, published: 53.5 }
  yelp-2013-cnn-word: { dataset: yelp-2013, model: cnn-word, published: 59.7 }
  yelp-2013-paragraph-vector: { dataset: yelp-2013, model: paragraph-vector, published: 57.7 }
  yelp-2013-conv-grnn: { dataset: yelp-2013, model: conv-grnn, published: 63.7 }
  yelp-2013-lstm-grnn: { dataset: yelp-2013, model: lstm-grnn, published: 65.1 }
  yelp-2013-han-avg: { dataset: yelp-2013, model: han-avg, published: 67.0, against: yelp-2013-han }
  yelp-2013-han-max: { dataset: yelp-2013, model: han-max, published: 66.9, against: yelp-2013-han }
  yelp-2013-han: { dataset: yelp-2013, model: han, published: 68.2 }

  yelp-2014-majority: { dataset: yelp-2014, model: majority, published: 36.1 }
  yelp-2014-svm-unigrams: { dataset: yelp-2014, model: svm-unigrams, published: 60.0 }
  yelp-2014-svm-bigrams: { dataset: yelp-2014, model: svm-bigrams, published: 61.6 }
  yelp-2014-svm-text-features: { dataset: yelp-2014, model: svm-text-features, published: 61.8 }
  yelp-2014-svm-average-sg: { dataset: yelp-2014, model: svm-average-sg, published: 55.7 }
  yelp-2014-svm-sswe: { dataset: yelp-2014, model: svm-sswe, published: 54.3 }
  yelp-2014-cnn-word: { dataset: yelp-2014, model: cnn-word, published: 61.0 }
  yelp-2014-paragraph-vector: { dataset: yelp-2014, model: paragraph-vector, published: 59.2 }
  yelp-2014-conv-grnn: { dataset: yelp-2014, model: conv-grnn, published: 65.5 }
  yelp-2014-lstm-grnn: { dataset: yelp-2014, model: lstm-grnn, published: 67.1 }
  yelp-2014-han-avg: { dataset: yelp-2014, model: han-avg, published: 69.3, against: yelp-2014-han }
  yelp-2014-han-max: { dataset: yelp-2014, model: han-max, published: 69.3, against: yelp-2014-han }
  yelp-2014-han: { dataset: yelp-2014, model: han, published: 70.5 }

  yelp-2015-bow: { dataset: yelp-2015, model: bow, published: 58.0 }
  yelp-2015-bow-tfidf: { dataset: yelp-2015, model: bow-tfidf, published: 59.9 }
  yelp-2015-ngrams: { dataset: yelp-2015, model: ngrams, published: 56.3 }
  yelp-2015-ngrams-tfidf: { dataset: yelp-2015, model: ngrams-tfidf, published: 54.8 }
  yelp-2015-bag-of-means: { dataset: yelp-2015, model: bag-of-means, published: 52.5 }
  yelp-2015-majority: { dataset: yelp-2015, model: majority, published: 36.9 }
  yelp-2015-svm-unigrams: { dataset: yelp-2015, model: svm-unigrams, published: 61.1 }
  yelp-2015-svm-bigrams: { dataset: yelp-2015, model: svm-bigrams, published: 62.4 }
  yelp-2015-svm-text-features: { dataset: yelp-2015, model: svm-text-features, published: 62.4 }
  yelp-2015-svm-average-sg: { dataset: yelp-2015, model: svm-average-sg, published: 56.8 }
  yelp-2015-svm-sswe: { dataset: yelp-2015, model: svm-sswe, published: 55.4 }
  yelp-2015-lstm: { dataset: yelp-2015, model: lstm, published: 58.2 }
  yelp-2015-cnn-char: { dataset: yelp-2015, model: cnn-char, published: 62.0 }
  # The table has two figures for CNN-word here: this is Tang et al.'s, and Zhang et al.'s is 60.5.
  yelp-2015-cnn-word: { dataset: yelp-2015, model: cnn-word, published: 61.5 }
  yelp-2015-paragraph-vector: { dataset: yelp-2015, model: paragraph-vector, published: 60.5 }
  yelp-2015-conv-grnn: { dataset: yelp-2015, model: conv-grnn, published: 66.0 }
  yelp-2015-lstm-grnn: { dataset: yelp-2015, model: lstm-grnn, published: 67.6 }
  yelp-2015-han-avg: { dataset: yelp-2015, model: han-avg, published: 69.9, against: yelp-2015-han }
  yelp-2015-han-max: { dataset: yelp-2015, model: han-max, published: 70.1, against: yelp-2015-han }
  yelp-2015-han: { dataset: yelp-2015, model: han, published: 71.0 }

  imdb-10-majority: { dataset: imdb-10, model: majority, published: 17.9 }
  imdb-10-svm-unigrams: { dataset: imdb-10, model: svm-unigrams, published: 39.9 }
  imdb-10-svm-bigrams: { dataset: imdb-10, model: svm-bigrams, published: 40.9 }
  imdb-10-svm-text-features: { dataset: imdb-10, model: svm-text-features, published: 40.5 }
  imdb-10-svm-average-sg: { dataset: imdb-10, model: svm-average-sg, published: 31.9 }
  imdb-10-svm-sswe: { dataset: imdb-10, model: svm-sswe, published: 26.2 }
  imdb-10-cnn-word: { dataset: imdb-10, model: cnn-word, published: 37.6 }
  imdb-10-paragraph-vector: { dataset: imdb-10, model: paragraph-vector, published: 34.1 }
  imdb-10-conv-grnn: { dataset: imdb-10, model: conv-grnn, published: 42.5 }
  imdb-10-lstm-grnn: { dataset: imdb-10, model: lstm-grnn, published: 45.3 }
  imdb-10-han-avg: { dataset: imdb-10, model: han-avg, published: 47.8, against: imdb-10-han }
  imdb-10-han-max: { dataset: imdb-10, model: han-max, published: 48.2, against: imdb-10-han }
  imdb-10-han: { dataset: imdb-10, model: han, published: 49.4 }

  yahoo-bow: { dataset: yahoo, model: bow, published: 68.9 }
  yahoo-bow-tfidf: { dataset: yahoo, model: bow-tfidf, published: 71.0 }
  yahoo-ngrams: { dataset: yahoo, model: ngrams, published: 68.5 }
  yahoo-ngrams-tfidf: { dataset: yahoo, model: ngrams-tfidf, published: 68.5 }
  yahoo-bag-of-means: { dataset: yahoo, model: bag-of-means, published: 60.5 }
  yahoo-lstm: { dataset: yahoo, model: lstm, published: 70.8 }
  yahoo-cnn-char: { dataset: yahoo, model: cnn-char, published: 71.2 }
  yahoo-cnn-word: { dataset: yahoo, model: cnn-word, published: 71.2 }
  yahoo-han-avg: { dataset: yahoo, model: han-avg, published: 75.2, against: yahoo-han }
  yahoo-han-max: { dataset: yahoo, model: han-max, published: 75.2, against: yahoo-han }
  yahoo-han: { dataset: yahoo, model: han, published: 75.8 }

  amazon-bow: { dataset: amazon, model: bow, published: 54.4 }
  amazon-bow-tfidf: { dataset: amazon, model: bow-tfidf, published: 55.3 }
  amazon-ngrams: { dataset: amazon, model: ngrams, published: 54.3 }
  amazon-ngrams-tfidf: { dataset: amazon, model: ngrams-tfidf, published: 52.4 }
  amazon-bag-of-means: { dataset: amazon, model: bag-of-means, published: 44.1 }
  amazon-lstm: { dataset: amazon, model: lstm, published: 59.4 }
  amazon-cnn-char: { dataset: amazon, model: cnn-char, published: 59.6 }
  amazon-cnn-word: { dataset: amazon, model: cnn-word, published: 57.6 }
  amazon-han-avg: { dataset: amazon, model: han-avg, published: 62.9, against: amazon-han }
  amazon-han-max: { dataset: amazon, model: han-max, published: 62.9, against: amazon-han }
  amazon-han: { dataset: amazon, model: han, published: 63.6 }

  # The same rows on the binary IMDb set, which the paper does not use. `han` itself is in studies/hahnn.
  imdb-bow: { dataset: imdb, model: bow, against: hahnn/imdb-han, table: imdb }
  imdb-bow-tfidf: { dataset: imdb, model: bow-tfidf, against: hahnn/imdb-han, table: imdb }
  imdb-ngrams: { dataset: imdb, model: ngrams, against: hahnn/imdb-han, table: imdb }
  imdb-ngrams-tfidf: { dataset: imdb, model: ngrams-tfidf, against: hahnn/imdb-han, table: imdb }
  imdb-bag-of-means: { dataset: imdb, model: bag-of-means, against: hahnn/imdb-han, table: imdb }
  imdb-majority: { dataset: imdb, model: majority, against: hahnn/imdb-han, table: imdb }
  imdb-svm-unigrams: { dataset: imdb, model: svm-unigrams, against: hahnn/imdb-han, table: imdb }
  imdb-svm-bigrams: { dataset: imdb, model: svm-bigrams, against: hahnn/imdb-han, table: imdb }
  imdb-svm-text-features: { dataset: imdb, model: svm-text-features, against: hahnn/imdb-han, table: imdb }
  imdb-svm-average-sg: { dataset: imdb, model: svm-average-sg, against: hahnn/imdb-han, table: imdb }
  imdb-tfidf-svm: { dataset: imdb, model: tfidf-svm, against: hahnn/imdb-han, table: imdb }
  imdb-nbsvm: { dataset: imdb, model: nbsvm, against: hahnn/imdb-han, table: imdb }
  imdb-fasttext: { dataset: imdb, model: fasttext, against: hahnn/imdb-han, table: imdb }

  # The costlier rows, on the sample of IMDb, with narrow vectors and few epochs.
  # Other studies borrow these vectors too.
  sample-han: { dataset: imdb-sample, model: han, table: sample,
    settings: { <<: &brief { train.epochs: 3, train.lr: 0.003, train.batch_size: 32, train.average_epochs: 0.25 }, embed.width: 100, embed.epochs: 6 } }
  sample-han-avg: { dataset: imdb-sample, model: han-avg, vectors_from: sample-han, settings: *brief, against: sample-han, table: sample }
  sample-han-max: { dataset: imdb-sample, model: han-max, vectors_from: sample-han, settings: *brief, against: sample-han, table: sample }
  sample-lstm: { dataset: imdb-sample, model: lstm, vectors_from: sample-han, settings: *brief, against: sample-han, table: sample }
  sample-cnn-word: { dataset: imdb-sample, model: cnn-word, vectors_from: sample-han, settings: *brief, against: sample-han, table: sample }
  sample-conv-grnn: { dataset: imdb-sample, model: conv-grnn, vectors_from: sample-han, settings: *brief, against: sample-han, table: sample }
  sample-lstm-grnn: { dataset: imdb-sample, model: lstm-grnn, vectors_from: sample-han, settings: *brief, against: sample-han, table: sample }
  sample-random-vectors: { dataset: imdb-sample, model: han, variant: random vectors, settings: { <<: *brief, embed.source: random, embed.width: 100 }, against: sample-han, table: sample }
  sample-cnn-char: { dataset: imdb-sample, model: cnn-char, variant: 64 filters, against: sample-han, table: sample,
    settings: { model.filters: 64, model.hidden: 128, train.epochs: 6, train.lr: 0.001, train.batch_size: 32 } }
  sample-svm-sswe: { dataset: imdb-sample, model: svm-sswe, vectors_from: sample-han, against: sample-han, table: sample }
  sample-paragraph-vector: { dataset: imdb-sample, model: paragraph-vector, settings: { data.unlabelled: false }, against: sample-han, table: sample }
