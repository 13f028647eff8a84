"""Time sentence-transformers, in setfit.txt's environment: python -m studies.encoder.peer NAME < TEXTS"""

import json
import sys
import time

import torch
from sentence_transformers import SentenceTransformer

if __name__ == "__main__":
    torch.set_num_threads(1)
    texts = json.load(sys.stdin)
    model = SentenceTransformer(sys.argv[1], device="cpu")
    model.encode(texts[:2])
    start = time.process_time()
    model.encode(texts, prompt="query: ")
    print(time.process_time() - start)
