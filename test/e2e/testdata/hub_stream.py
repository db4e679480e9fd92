"""Reads a chat stream with both of huggingface_hub's clients. Usage: hub_stream.py URL."""

import asyncio
import json
import sys
from typing import Any

from huggingface_hub import AsyncInferenceClient, InferenceClient

MESSAGES: list[Any] = [{"role": "user", "content": "Hello"}]


def summary(chunks: list[Any]) -> dict[str, str]:
    choices = [choice for chunk in chunks for choice in chunk.choices]
    return {
        "content": "".join(choice.delta.content or "" for choice in choices),
        "finishes": " ".join(choice.finish_reason for choice in choices if choice.finish_reason),
    }


def read(url: str) -> list[Any]:
    client = InferenceClient(base_url=url, api_key="unused")
    return list(client.chat_completion(MESSAGES, stream=True, max_tokens=500))


async def read_async(url: str) -> list[Any]:
    client = AsyncInferenceClient(base_url=url, api_key="unused")
    return [chunk async for chunk in await client.chat_completion(MESSAGES, stream=True, max_tokens=500)]


if __name__ == "__main__":
    json.dump({"sync": summary(read(sys.argv[1])), "async": summary(asyncio.run(read_async(sys.argv[1])))}, sys.stdout)
