"""Prints the tokenizers library's ids for a JSON list of texts. Usage: reference_tokens.py REPOSITORY TEXTS.

The tokenizer comes from the hub's standard cache, where the server has put it.
"""

import json
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

if __name__ == "__main__":
    tokenizer = Tokenizer.from_file(hf_hub_download(sys.argv[1], "tokenizer.json", local_files_only=True)).compile()
    texts = json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))
    json.dump([list(map(int, tokenizer.encode(text, add_special_tokens=False).ids)) for text in texts], sys.stdout)
