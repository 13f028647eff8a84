# The training set is small, so most of these guard against learning it by heart.
train:
  seed: 0
  # The texts of GUM's other genres may not be used commercially, so weights that ship leave them out.
  genres: [academic, bio, conversation, court, interview, news, speech, textbook, vlog, voyage]
  document_fraction: 1.0  # of those genres' training documents
  min_word_documents: 3  # a word in fewer documents is unknown
  sizes:
    word_width: 64
    token_width: 96  # each way
    edu_width: 48  # each way
    scorer_width: 128
  epochs: 32
  batch_tokens: 1200
  learning_rate: 0.005  # the peak
  weight_decay: 0.1
  # With an average, no epoch has to be picked.
  averaged_epochs: 4.0  # the memory of the moving average of weights that is saved
  dropout: 0.3
  word_dropout: 0.05
  # These two make structure above the sentence rest on cues, not on topics.
  content_dropout: 0.3  # hides a content word with its suffixes
  edge_dropout: 0.4  # hides a sentence's first or last EDU from the scorer of splits
  # Teaches syntax without a pretrained model.
  syntax_weight: 0.5  # of the losses on part of speech, grammatical function and head distance
  boundary_weight: 8.0  # of the losses on EDU and sentence starts
  # Teaches recovery after a greedy mistake.
  tree_noise: 1.0  # also learn to split the spans of a tree that is this wrong; 0 for none
  # A short text's root lies elsewhere than an article's.
  subtrees: 3  # review-sized subtrees drawn from each document in each epoch
  # The chance that a document or subtree is altered in each way, as real text arrives.
  retokenized: 0.5
  lower_cased: 0.2
  without_paragraphs: 0.25

# What differs for the parser that reads a frozen encoder's states.
strong:
  # A linear probe finds EDU starts best in RoBERTa's lower layers, which are also the cheapest.
  encoder:
    name: FacebookAI/roberta-base
    revision: e2da8e2f811d1448a5b465c236feacd80ffbac7b
    layers: 4
    width: 768
  state_dropout: 0.2  # of the encoder's dimensions
  sizes:
    word_width: 32
    token_width: 96
    edu_width: 64
    scorer_width: 128
  epochs: 12
  learning_rate: 0.003
  averaged_epochs: 2.0

# What differs when the fast parser goes on from `train`'s weights, and also imitates the strong one.
distil:
  review_tokens: 450000  # of IMDb's unlabelled reviews
  news_tokens: 350000  # of 20 Newsgroups' training posts
  new_word_documents: 4  # a word in so many documents joins the vocabulary
  imitation_weight: 2.0  # of the loss on the teacher's token states
  epochs: 8
  learning_rate: 0.004
  weight_decay: 0.03
  averaged_epochs: 0.5
  dropout: 0.1
