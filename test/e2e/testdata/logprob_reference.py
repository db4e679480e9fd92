"""Prints logprob_reference.json: the log probabilities that Hugging Face transformers gives a text's tokens.

It is run by hand, in float32:

    pip install torch transformers
    python logprob_reference.py > logprob_reference.json
"""

import importlib
import json
from typing import Any

MODELS = [
    "ibm-granite/granite-4.0-350m",
    "ibm-granite/granite-3.1-1b-a400m-instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
]
TEXT = (
    "Water boils at 100 degrees Celsius at sea level, and at a lower temperature in the mountains.\n\n"
    "def mean(values):\n    return sum(values) / len(values)\n\n"
    "La capitale de la France est Paris. 東京は日本の首都です。"
)

# Imported by name, so that checking this file's types does not need the package.
transformers: Any = importlib.import_module("transformers")


def score(name: str) -> dict[str, object]:
    """Returns the text's tokens, and the log probability of each but the first."""
    tokens = transformers.AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    logprobs = model(tokens, use_cache=False).logits[0].log_softmax(-1)
    ids = tokens[0].tolist()
    return {"tokens": ids, "logprobs": [round(logprobs[i, token].item(), 4) for i, token in enumerate(ids[1:])]}


if __name__ == "__main__":
    print(json.dumps({"models": {name: score(name) for name in MODELS}}))
