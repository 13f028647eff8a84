# Every setting; docs/settings.md gives the ranges and what `auto` does.
# null means "as the model's preset or the data set says".

data:
  name: imdb-sample # imdb-sample, imdb, movies, debates or file
  sample: null # how many documents keep their label, or all
  seed: 0 # of that sample
  unlabelled: null # whether the vocabulary and fastText read the source's unlabelled text
  extra_text: null # more unlabelled text: imdb, or a file
  # For name: file. Columns are found by themselves when null.
  path: null
  text: null
  label: null
  id: null
  split: null
  group: null
  sheet: null
  encoding: null

split:
  seed: 0
  validation: null # shares, used where the source has no such part
  test: null
  fold: null # test on this fold, from 0
  folds: 10

tokenize:
  language: en
  sentence_per_line: null

parse:
  trees: parsed # parsed, or as a control chain or flat
  weights: null # null: the shipped parser

vocab:
  rule: null # min-count or unk-share
  min_count: null
  unk_share: null
  lowercase: null
  number_token: null
  punctuation: null

embed:
  source: null # fasttext, file, random or labels
  path: null # GloVe or .vec text
  width: null
  algorithm: null # skipgram or cbow
  epochs: null
  window: null
  subwords: null
  threads: all # only 1 is repeatable
  seed: 0 # of vectors that do not come from fastText

baseline:
  ngrams: 2
  c: auto

model:
  # han, han-avg, han-max, hahnn-cnn, hahnn-tcn, discourse-full, discourse-unlabeled,
  # discourse-root, discourse-additive or discourse-han
  name: discourse-han
  hidden: null # each way
  units: null # sentences or edus
  max_unit_tokens: null
  front: null # none, cnn or tcn
  filters: null
  kmax: null # 0: off
  cell: null # gru or lstm
  pooling: null # attention, mean, max or last
  composer: null # sequence, tree, tree-sequence, root or mean
  relations: null
  tree_attention: null # sigmoid or softmax
  standardise_vectors: null
  freeze_vectors: null
  vector_dropout: null
  front_dropout: null
  dropout: null

train:
  seed: 0
  optimizer: null # adam or sgd
  lr: null
  momentum: null
  clip: null # 0: off
  batch_size: null
  epochs: null
  patience: null
  average_epochs: null # how far back the weights are averaged; 0: off
  class_weights: none # none or balanced
  token_budget: null

report:
  words: null # whose attention the report draws by class
  mistakes: 10
