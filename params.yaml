# Every setting, with its meaning and its range. In each section the everyday keys come first.
# A blank or null leaves a key to the preset and the data set. metrics/settings.json records every value.

data:
  name: imdb-sample # A named data set, or file
  target: auto # What is predicted: label, labels, number or your own
  path: # Your table, folder or copy of a data set, or a list of several
  text: # The text's columns
  label: # The label's column, or a column for each label
  categories: # A file of the categories, with which few labels or none will do
  features: # Other columns that the model reads: numbers, categories or dates
  ignore: # Regular expressions for text that no member reads
  group: # Unset, a repeating column that names an author, customer, patient or thread is the group. none declines.
  sample: # How many documents keep their label. The rest become unlabelled, or if held out, are dropped. [>= 20, all]
  seed: 0 # The seed of data.sample, which is stratified [>= 0 and < 2147483648]
  unlabelled: # Use the source's unlabelled text for words, their vectors and self-training. [true, false]
  extra_text: # More unlabelled text: a table, a folder, a .txt file of lines, or imdb for its 50,000 reviews
  id: # The column of ids
  split: # The column of your own split
  sheet: # The workbook's sheet
  encoding: # The file's encoding

model:
  name: strata # The preset
  network: # Add the network; auto in strata. [true, false, auto]
  encoder: # The pretrained encoder: none, auto (as in strata), a folder, or a Hugging Face NAME or NAME@REVISION
  hidden: # The RNN's width in each direction. Unit vectors are twice as wide. [>= 1 and <= 4096]
  units: # What a document is cut into [sentences, edus, document, characters]
  max_unit_tokens: # A longer unit is split, never truncated. [>= 1]
  front: # The convolution before the RNN [none, cnn, tcn]
  filters: # The front's filters [>= 1 and <= 4096]
  widths: # The CNN's widths [>= 1 and <= 16]
  kmax: # k-max pooling and batch norm after the CNN [>= 0]
  cell: # The RNN's cell [gru, lstm, none]
  output_gate_bias: # Where the unit LSTM's output gates start. Below 0, unit vectors start small.
  pooling: # How states become one vector [attention, mean, max, last]
  context: # What the word-level RNN runs over. With sentence, an EDU's words see their whole sentence. [unit, sentence]
  composer: # What joins the units: sequence, tree, tree-sequence, guided, gated, root, mean, depth-weighted, self-attention or your own
  relations: # Give each relation its own matrix. [true, false]
  tree_attention: # softmax normalises over a head's children. [sigmoid, softmax]
  standardise_vectors: # Centre each dimension, with a deviation of 0.5. pretrained means fastText's or a file's. [true, false, pretrained]
  freeze_vectors: # Do not tune the word vectors. [true, false, pretrained, auto]
  vector_dropout: # Dropout on word vectors [>= 0 and < 1]
  front_dropout: # Dropout in the front [>= 0 and < 1]
  dropout: # Dropout on unit and document vectors [>= 0 and < 1]
  word_dropout: # The share of words read as unknown [>= 0 and < 1]
  paragraph_vector: # The paragraph vector's width [>= 0 and <= 4096]
  subword_vectors: # Build an unknown word's vector from its characters. [true, false]
  transformer: # A transformer inside the network: a Hugging Face name or a folder
  tune_transformer: # Train the weights of model.transformer. [true, false]
  members: # Networks in the ensemble [>= 1 and <= 100]
  fusion: # Add the n-grams, as strata does. false also drops its encoder, unless you name one. [true, false]
  ngram_search: auto # Let the n-grams read characters, and try several strengths. [true, false, auto]
  encoder_2: # A second encoder, named like the first. auto adds one for short English texts.
  encoder_3: # A third. auto adds a larger one for short texts, if train.time allows.
  encoder_pieces: # The most word pieces that the encoder reads of a document [>= 16, all, auto]
  tune_encoder: # Try fine-tuning the encoder. [true, false, auto]
  contrastive_steps: # The steps of tuning a copy of the encoder against the labels' names [>= 0, auto]
  contrastive_encoder: auto # The member whose copy is tuned [encoder, encoder_2, encoder_3, auto]
  student: # Let the members teach a student, as in strata. alone keeps nothing else. [true, false, alone]
  cascade: true # Let the cheap members answer without the encoder. [true, false]
  columns: # Add the member that reads data.features, as naming any does. [true, false]
  extra_members: # Members of your own
  recipe: # The linear model that a baseline's preset puts in the network's place
  c: auto # The C of an SVM or logistic baseline; auto tries five. [> 0, auto]

train:
  seed: 0 # The training seed [>= 0 and < 2147483648]
  time: auto # The budget, as in 90s, 10m or 2h [> 0, auto]
  class_weights: none # balanced trains and predicts as if classes were equally common. [none, balanced]
  teaching_rows: # The most unlabelled rows on which the members teach each other [>= 0, auto]
  optimizer: # The optimiser [adam, sgd]
  lr: # The learning rate [> 0]
  pretrained_lr: # The rate for tuned word vectors (unset, train.lr) or a tuned transformer (0.00002) [> 0]
  relations_rate: # The relation matrices' learning rate, as a share of train.lr [> 0]
  schedule: # linear lowers the rate to zero. [constant, linear]
  warmup: # The share of training in which the rate rises [>= 0 and < 1]
  momentum: # SGD's momentum [>= 0 and < 1]
  clip: # The largest gradient norm [>= 0]
  batch_size: # Documents in a batch [>= 1, auto]
  epochs: # The most epochs [>= 1, auto]
  epoch_steps: # The most batches in an epoch, drawn anew each time. auto epochs grow to match. [>= 1, all]
  patience: # The most epochs without improvement [>= 1, auto]
  average_epochs: # How far the weights' running average looks back [>= 0]
  choose_by: # The epoch is chosen by the target's validation score or calibrated loss. The other breaks ties. [accuracy, loss]
  adversarial: # The norm of a document's adversarial noise [>= 0]
  adversarial_cap: # The noise's limit, as a share of the word vectors' norm [>= 0 and < 1]
  skip_easy: # Draw fewer of the documents already learned. [true, false]
  self_training: # Further epochs that include unlabelled documents [>= 0]
  ordinal: # Treat numeric labels as ratings. [true, false]
  token_budget: # A batch with more tokens runs in parts, whose gradients are added. [>= 1]

split:
  test: # The test share, unless the source has its own. 0 gives no scores. [>= 0 and < 1]
  seed: 0 # The split's seed [>= 0 and < 2147483648]
  validation: 0.1 # The validation share, unless the source has its own [> 0 and < 1]
  fold: # Test on this fold, counting from 0. [>= 0]
  folds: 10 # The number of folds [>= 2]
  groups: true # Keep each group in one part. [true, false]
  stable: # Keep each row's part as the table grows; on for your own data. [true, false]
  every_fold: false # Hold out every training document in turn, not only about 2,000. [true, false]

tokenize:
  language: # A language code, xx for several, or auto, as for your own data
  sentence_per_line: # End a sentence at each line break. [true, false]
  rules: # The tokenizer's version. Under 1, ja, ko, th and vi need an extra package. [1, 2]

parse:
  trees: # As controls, chain hangs each EDU on the one before, and flat on the first. [parsed, chain, flat, random, none]
  conversion: # How a list of nuclei becomes dependencies [yoshida, li]
  weights: # The strong parser, or a file of weights, in place of the fast one
  path: # Your own trees
  unlabelled: # Parse unlabelled documents too, as self-training needs. [true, false]

vocab:
  rule: # HAN's rule, or Ji and Smith's. Setting a rule's number selects it. [min-count, unk-share]
  min_count: # Keep words seen at least this often. Addresses, long numbers and a single document's words are never kept. [>= 1, auto]
  unk_share: # The greatest share of tokens left unknown [>= 0 and < 1, auto]
  lowercase: # Lower-case words. [true, false]
  number_token: # Read all numbers as one token. [true, false]
  punctuation: # Keep punctuation. [true, false]

embed:
  source: # labels starts from each word's naive Bayes evidence. [fasttext, file, random, labels, auto]
  path: # A GloVe or .vec file, plain, gzipped or zipped, or a run's vectors.parquet. Missing words get noise, and words that are not UTF-8 are skipped and counted.
  width: # A vector's width. A file sets its own, but this chooses among a zip's files. [>= 1 and <= 4096]
  algorithm: # fastText's algorithm [skipgram, cbow]
  epochs: # fastText's epochs [>= 1, auto]
  window: # fastText's window [>= 1]
  subwords: # Use fastText's subwords. [true, false]
  threads: all # fastText's threads. Only 1 is repeatable. [>= 1, all]
  seed: 0 # The seed of vectors other than fastText's [>= 0 and < 2147483648]

baseline:
  ngrams: 2 # The NB-SVM's longest n-gram [>= 1 and <= 3]
  c: auto # The NB-SVM's C; auto tries five, from 0.0003 to 0.1. [> 0, auto]

report:
  words: # Words whose attention is plotted by class. Unset, they are two of the most telling.
  mistakes: 10 # How many mistakes are explained [>= 0 and <= 200]
