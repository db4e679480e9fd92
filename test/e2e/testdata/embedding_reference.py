"""Prints embedding_reference.json: what Hugging Face transformers computes for the two test models.

It is run by hand, in float32:

    pip install torch transformers
    python embedding_reference.py > embedding_reference.json
"""

import importlib
import json
from typing import Any

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS = [
    "A cat sits on the mat.",
    "Naïve café prices rose 3.5% in 東京 😀",
    "The scheduler gives each running sequence its token first, and fills the rest with prompts. " * 12,
]
QUERY = "How many people live in Berlin?"
DOCUMENTS = [
    "Bananas are yellow.",
    "Berlin is well known for its museums.",
    "About 3.7 million people live in Berlin, which makes it the largest city in Germany.",
    "Paris has a population of about two million.",
    "In 1900 Berlin had fewer inhabitants than London.",
]

# Imported by name, so that checking this file's types does not need the package.
transformers: Any = importlib.import_module("transformers")


def run(model: Any, name: str, *texts: str) -> tuple[Any, int]:
    """Returns the model's first output for one text or pair, and the number of tokens."""
    inputs = transformers.AutoTokenizer.from_pretrained(name)(*texts, return_tensors="pt")
    return model(**inputs)[0][0].detach().numpy(), inputs["input_ids"].numel()


def embedding(model: Any, text: str) -> dict[str, object]:
    states, tokens = run(model, EMBEDDER, text)
    mean = states.mean(axis=0)
    vector = mean / (mean @ mean) ** 0.5
    return {"text": text, "tokens": tokens, "vector": [round(x, 5) for x in vector.tolist()]}


def score(model: Any, text: str) -> dict[str, object]:
    logits, tokens = run(model, RERANKER, QUERY, text)
    return {"text": text, "tokens": tokens, "logit": round(logits.item(), 4)}


def main() -> None:
    embedder = transformers.BertModel.from_pretrained(EMBEDDER)
    reranker = transformers.BertForSequenceClassification.from_pretrained(RERANKER)
    reference = {
        "embeddings": [embedding(embedder, text) for text in TEXTS],
        "query": QUERY,
        "documents": [score(reranker, text) for text in DOCUMENTS],
    }
    print(json.dumps(reference, ensure_ascii=False).replace('{"text"', '\n{"text"'))


if __name__ == "__main__":
    main()
