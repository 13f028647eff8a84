# Every setting; docs/settings.md gives the ranges and what `auto` does.
# null means "as the model's preset or the data set says".

data:
  name: file        # file, or a data set of docs/datasets.md
  sample:      # how many documents keep their label, or all
  seed: 0 # of that sample
  unlabelled:      # whether the vocabulary and fastText read the source's unlabelled text
  extra_text:      # more unlabelled text: imdb, or a file
  # For name: file. Columns are found by themselves when null.
  path: reviews.csv
  text:
  label:
  id:
  split:
  group:
  sheet:
  encoding:

split:
  seed: 0
  validation:      # shares, used where the source has no such part
  test:
  fold:      # test on this fold, from 0
  folds: 10
  groups: true # whether a group, such as a film's reviews, stays in one part

tokenize:
  language: en
  sentence_per_line:

parse:
  trees: parsed # parsed, or as a control chain or flat
  weights:      # null: the shipped parser
  path:      # your own rs3 or rsd trees
  unlabelled:      # whether unlabelled text gets trees too

vocab:
  rule:      # min-count or unk-share
  min_count:
  unk_share:
  lowercase:
  number_token:
  punctuation:

embed:
  source: random # fasttext, file, random or labels
  path:      # GloVe or .vec text
  width: 8
  algorithm:      # skipgram or cbow
  epochs:
  window:
  subwords:
  threads: 1   # only 1 is repeatable
  seed: 0 # of vectors that do not come from fastText

baseline:
  ngrams: 2
  c: auto

model:
  # strata, han, han-avg, han-max, hahnn-cnn, hahnn-tcn, discourse-full, discourse-unlabeled,
  # discourse-root, discourse-additive, discourse-han, or a baseline of docs/baselines.md
  name: han
  hidden: 6    # each way
  units:      # sentences, edus, document or characters
  max_unit_tokens:
  front:      # none, cnn or tcn
  filters: 4
  widths:      # of the cnn front, such as [3, 4, 5]
  kmax:      # 0: off
  cell:      # gru, lstm or none
  pooling:      # attention, mean, max or last
  context:      # what the word-level RNN runs over: unit or sentence
  composer:      # sequence, gated, tree, tree-sequence, guided, root or mean
  relations:
  tree_attention:      # sigmoid or softmax
  standardise_vectors:
  freeze_vectors:
  vector_dropout:
  front_dropout:
  dropout:
  word_dropout:
  subword_vectors:      # whether an unknown word gets a vector from its characters
  paragraph_vector:      # its width; 0: off
  transformer:      # a Hugging Face name or a folder
  tune_transformer:
  members:      # networks in the ensemble
  fusion: true # with the n-gram model
  c:      # of a linear baseline: the inverse of its regularisation

train:
  seed: 0
  optimizer:      # adam or sgd
  lr: 0.02
  pretrained_lr:      # for tuned word vectors or a tuned transformer
  schedule:      # constant or linear
  momentum:
  clip:      # 0: off
  batch_size:
  epochs: 4
  epoch_steps:      # at most this many batches in an epoch, drawn anew each time
  patience:
  average_epochs:      # how far back the weights are averaged; 0: off
  choose_by:      # the best epoch: accuracy or loss
  adversarial:      # the noise's norm in a document; 0: off
  skip_easy:      # whether later epochs draw fewer of the documents already learned
  self_training:      # epochs that add the unlabelled documents; 0: off
  ordinal:      # whether the labels are ratings
  class_weights: none # none or balanced
  token_budget:

report:
  words:      # whose attention the report draws by class
  mistakes: 0
