train:
  seed: 0
  # The texts of GUM's other genres may not be used commercially, so weights that ship leave them out.
  genres: [academic, bio, conversation, court, interview, news, speech, textbook, vlog, voyage]
  document_fraction: 1.0  # of those genres' training documents
  min_word_count: 2
  sizes:
    word_width: 64
    token_width: 96  # each way
    edu_width: 64  # each way
    scorer_width: 128
  epochs: 16
  batch_tokens: 1200
  learning_rate: 0.005  # the peak
  weight_decay: 0.05
  averaged_epochs: 2.0  # the memory of the moving average of weights that is saved
  dropout: 0.25
  word_dropout: 0.08
  syntax_weight: 0.5  # of the losses on part of speech, grammatical function and head distance
  boundary_weight: 4.0  # of the losses on EDU and sentence starts
  tree_noise: 1.0  # also learn to split the spans of a tree that is this wrong; 0 for none
  subtrees: 3  # review-sized subtrees drawn from each document in each epoch
  # The chance that a document or subtree is altered in each way.
  retokenized: 0.5
  lower_cased: 0.2
  without_paragraphs: 0.25
