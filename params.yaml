# Every setting, with its meaning and its range. In each section the everyday keys come first.
# null means "as the model's preset or the data set says". A run records every value in metrics/settings.json.

data:
  name: imdb-sample # A named data set, or file
  target: auto # What is predicted: label, labels, number or your own
  path: null # Your table, folder or copy of a data set, or a list of several
  text: null # The text's columns
  label: null # The label's column, or a column for each label
  categories: null # A file of the categories, with which few labels or none will do
  features: null # Other columns that the model reads: numbers, categories or dates
  ignore: null # Regular expressions for text that no member reads
  group: null # Unset, a repeating column that names an author, customer, patient or thread is the group. none declines.
  sample: null # How many documents keep their label. The rest become unlabelled, or if held out, are dropped. [>= 20, all]
  seed: 0 # The seed of data.sample, which is stratified [>= 0 and < 2147483648]
  unlabelled: null # Use the source's unlabelled text for words, their vectors and self-training. [true, false]
  extra_text: null # More unlabelled text: a table, a folder, a .txt file of lines, or imdb for its 50,000 reviews
  id: null # The column of ids
  split: null # The column of your own split
  sheet: null # The workbook's sheet
  encoding: null # The file's encoding

model:
  name: strata # The preset
  network: null # Add the network; auto in strata. [true, false, auto]
  encoder: null # The pretrained encoder: none, auto (as in strata), a folder, or a Hugging Face NAME or NAME@REVISION
  hidden: null # The RNN's width in each direction. Unit vectors are twice as wide. [>= 1 and <= 4096]
  units: null # What a document is cut into [sentences, edus, document, characters]
  max_unit_tokens: null # A longer unit is split, never truncated. [>= 1]
  front: null # The convolution before the RNN [none, cnn, tcn]
  filters: null # The front's filters [>= 1 and <= 4096]
  widths: null # The CNN's widths [>= 1 and <= 16]
  kmax: null # k-max pooling and batch norm after the CNN [>= 0]
  cell: null # The RNN's cell [gru, lstm, none]
  output_gate_bias: null # Where the unit LSTM's output gates start. Below 0, unit vectors start small.
  pooling: null # How states become one vector [attention, mean, max, last]
  context: null # What the word-level RNN runs over. With sentence, an EDU's words see their whole sentence. [unit, sentence]
  composer: null # What joins the units: sequence, tree, tree-sequence, guided, gated, root, mean, depth-weighted, self-attention or your own
  relations: null # Give each relation its own matrix. [true, false]
  tree_attention: null # softmax normalises over a head's children. [sigmoid, softmax]
  standardise_vectors: null # Centre each dimension, with a deviation of 0.5. pretrained means fastText's or a file's. [true, false, pretrained]
  freeze_vectors: null # Do not tune the word vectors. [true, false, pretrained, auto]
  vector_dropout: null # Dropout on word vectors [>= 0 and < 1]
  front_dropout: null # Dropout in the front [>= 0 and < 1]
  dropout: null # Dropout on unit and document vectors [>= 0 and < 1]
  word_dropout: null # The share of words read as unknown [>= 0 and < 1]
  paragraph_vector: null # The paragraph vector's width [>= 0 and <= 4096]
  subword_vectors: null # Build an unknown word's vector from its characters. [true, false]
  transformer: null # A transformer inside the network: a Hugging Face name or a folder
  tune_transformer: null # Train the weights of model.transformer. [true, false]
  members: null # Networks in the ensemble [>= 1 and <= 100]
  fusion: null # Add the n-grams, as strata does. false also drops its encoder, unless you name one. [true, false]
  ngram_search: auto # Let the n-grams read characters, and try several strengths. [true, false, auto]
  encoder_2: null # A second encoder, named like the first. auto adds one for short English texts.
  encoder_3: null # A third. auto adds a larger one for short texts, if train.time allows.
  encoder_pieces: null # The most word pieces that the encoder reads of a document [>= 16, all, auto]
  tune_encoder: null # Try fine-tuning the encoder. [true, false, auto]
  contrastive_steps: null # The steps of tuning a copy of the encoder against the labels' names [>= 0, auto]
  contrastive_encoder: auto # The member whose copy is tuned [encoder, encoder_2, encoder_3, auto]
  student: null # Let the members teach a student, as in strata. alone keeps nothing else. [true, false, alone]
  cascade: true # Let the cheap members answer without the encoder. [true, false]
  columns: null # Add the member that reads data.features, as naming any does. [true, false]
  extra_members: null # Members of your own
  recipe: null # The linear model that a baseline's preset puts in the network's place
  c: auto # The C of an SVM or logistic baseline; auto tries five. [> 0, auto]

train:
  seed: 0 # The training seed [>= 0 and < 2147483648]
  time: auto # The budget, as in 90s, 10m or 2h [> 0, auto]
  class_weights: none # balanced trains and predicts as if classes were equally common. [none, balanced]
  teaching_rows: null # The most unlabelled rows on which the members teach each other [>= 0, auto]
  optimizer: null # The optimiser [adam, sgd]
  lr: null # The learning rate [> 0]
  pretrained_lr: null # The rate for tuned word vectors (unset, train.lr) or a tuned transformer (0.00002) [> 0]
  relations_rate: null # The relation matrices' learning rate, as a share of train.lr [> 0]
  schedule: null # linear lowers the rate to zero. [constant, linear]
  warmup: null # The share of training in which the rate rises [>= 0 and < 1]
  momentum: null # SGD's momentum [>= 0 and < 1]
  clip: null # The largest gradient norm [>= 0]
  batch_size: null # Documents in a batch [>= 1, auto]
  epochs: null # The most epochs [>= 1, auto]
  epoch_steps: null # The most batches in an epoch, drawn anew each time. auto epochs grow to match. [>= 1, all]
  patience: null # The most epochs without improvement [>= 1, auto]
  average_epochs: null # How far the weights' running average looks back [>= 0]
  choose_by: null # The epoch is chosen by the target's validation score or calibrated loss. The other breaks ties. [accuracy, loss]
  adversarial: null # The norm of a document's adversarial noise [>= 0]
  adversarial_cap: null # The noise's limit, as a share of the word vectors' norm [>= 0 and < 1]
  skip_easy: null # Draw fewer of the documents already learned. [true, false]
  self_training: null # Further epochs that include unlabelled documents [>= 0]
  ordinal: null # Treat numeric labels as ratings. [true, false]
  token_budget: null # A batch with more tokens runs in parts, whose gradients are added. [>= 1]

split:
  test: null # The test share, unless the source has its own. 0 gives no scores. [>= 0 and < 1]
  seed: 0 # The split's seed [>= 0 and < 2147483648]
  validation: 0.1 # The validation share, unless the source has its own [> 0 and < 1]
  fold: null # Test on this fold, counting from 0. [>= 0]
  folds: 10 # The number of folds [>= 2]
  groups: true # Keep each group in one part. [true, false]
  stable: null # Keep each row's part as the table grows; on for your own data. [true, false]
  every_fold: false # Hold out every training document in turn, not only about 2,000. [true, false]

tokenize:
  language: null # A language code, xx for several, or auto, as for your own data
  sentence_per_line: null # End a sentence at each line break. [true, false]
  rules: null # The tokenizer's version. Under 1, ja, ko, th and vi need an extra package. [1, 2]

parse:
  trees: null # As controls, chain hangs each EDU on the one before, and flat on the first. [parsed, chain, flat, random, none]
  conversion: null # How a list of nuclei becomes dependencies [yoshida, li]
  weights: null # The strong parser, or a file of weights, in place of the fast one
  path: null # Your own trees
  unlabelled: null # Parse unlabelled documents too, as self-training needs. [true, false]

vocab:
  rule: null # HAN's rule, or Ji and Smith's. Setting a rule's number selects it. [min-count, unk-share]
  min_count: null # Keep words seen at least this often. Addresses, long numbers and a single document's words are never kept. [>= 1, auto]
  unk_share: null # The greatest share of tokens left unknown [>= 0 and < 1, auto]
  lowercase: null # Lower-case words. [true, false]
  number_token: null # Read all numbers as one token. [true, false]
  punctuation: null # Keep punctuation. [true, false]

embed:
  source: null # labels starts from each word's naive Bayes evidence. [fasttext, file, random, labels, auto]
  path: null # A GloVe or .vec file, plain, gzipped or zipped, or a run's vectors.parquet. Missing words get noise, and words that are not UTF-8 are skipped and counted.
  width: null # A vector's width. A file sets its own, but this chooses among a zip's files. [>= 1 and <= 4096]
  algorithm: null # fastText's algorithm [skipgram, cbow]
  epochs: null # fastText's epochs [>= 1, auto]
  window: null # fastText's window [>= 1]
  subwords: null # Use fastText's subwords. [true, false]
  threads: all # fastText's threads. Only 1 is repeatable. [>= 1, all]
  seed: 0 # The seed of vectors other than fastText's [>= 0 and < 2147483648]

baseline:
  ngrams: 2 # The NB-SVM's longest n-gram [>= 1 and <= 3]
  c: auto # The NB-SVM's C; auto tries five, from 0.0003 to 0.1. [> 0, auto]

report:
  words: null # Words whose attention is plotted by class. Unset, they are two of the most telling.
  mistakes: 10 # How many mistakes are explained [>= 0 and <= 200]
