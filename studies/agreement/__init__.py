"""Explanations beside what people marked: the polarity of sentences and clauses, and rationales."""
