# Every setting; docs/settings.md gives the ranges and what `auto` does.
# null means "as the model's preset or the data set says".

data:
  name: imdb-sample # file, or a data set of docs/datasets.md
  sample: null # how many documents keep their label, or all
  seed: 0 # of that sample
  target: null # what is predicted: auto, label, labels or number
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
  groups: true # whether a group, such as a film's reviews, stays in one part
  stable: null # whether a row keeps its part as the table grows or is reordered
  every_fold: null # whether each training document is held out in turn, however many there are

tokenize:
  language: null # a code such as de, xx for several, or auto
  sentence_per_line: null
  rules: null # 1: those of release 0.1.0

parse:
  trees: parsed # parsed, or as a control chain, flat or random
  weights: null # null: the fast parser; or strong, or a file
  path: null # your own rs3 or rsd trees
  unlabelled: null # whether unlabelled text gets trees too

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
  # strata, han, han-avg, han-max, hahnn-cnn, hahnn-tcn, discourse-full, discourse-unlabeled,
  # discourse-root, discourse-additive, discourse-han, discourse-encoder, or a baseline of docs/models.md
  name: strata
  hidden: null # each way
  units: null # sentences, edus, document or characters
  max_unit_tokens: null
  front: null # none, cnn or tcn
  filters: null
  widths: null # of the cnn front, such as [3, 4, 5]
  kmax: null # 0: off
  cell: null # gru, lstm or none
  pooling: null # attention, mean, max or last
  context: null # what the word-level RNN runs over: unit or sentence
  composer: null # sequence, gated, self-attention, tree, tree-sequence, guided, root, mean, or your own
  relations: null
  tree_attention: null # sigmoid or softmax
  standardise_vectors: null
  freeze_vectors: null
  vector_dropout: null
  front_dropout: null
  dropout: null
  word_dropout: null
  subword_vectors: null # whether an unknown word gets a vector from its characters
  paragraph_vector: null # its width; 0: off
  transformer: null # a Hugging Face name or a folder
  tune_transformer: null
  members: null # networks in the ensemble
  network: null # whether the stack has one: true, false or auto
  fusion: null # with the n-gram model
  ngram_search: null # whether that also reads characters, and tries several strengths
  encoder: null # auto, none, a Hugging Face name or a folder
  encoder_pieces: null # the most word pieces that it reads of a document, or all
  tune_encoder: null # whether fine-tuning it is tried
  cascade: null # whether the cheap members may answer without the encoder
  extra_members: null # your own; see docs/extending.md
  recipe: null # the linear model that a baseline's preset puts in the network's place
  c: null # of a linear baseline: the inverse of its regularisation

train:
  seed: 0
  time: null # the budget: auto, seconds, or a time such as 10m
  optimizer: null # adam or sgd
  lr: null
  pretrained_lr: null # for tuned word vectors or a tuned transformer
  schedule: null # constant or linear
  warmup: null # the share of training in which the learning rate rises to its peak; 0: off
  momentum: null
  clip: null # 0: off
  batch_size: null
  epochs: null
  epoch_steps: null # at most this many batches in an epoch, drawn anew each time
  patience: null
  average_epochs: null # how far back the weights are averaged; 0: off
  choose_by: null # the best epoch: accuracy or loss
  adversarial: null # the noise's norm in a document; 0: off
  adversarial_cap: null # the noise is at most this share of the norm of the document's vectors; 0: off
  skip_easy: null # whether later epochs draw fewer of the documents already learned
  self_training: null # epochs that add the unlabelled documents; 0: off
  ordinal: null # whether the labels are ratings
  class_weights: none # none or balanced
  token_budget: null

report:
  words: null # whose attention the report draws by class
  mistakes: 10
