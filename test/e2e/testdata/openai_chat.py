"""Uses chat completions through openai-python's stream accumulator. Usage: openai_chat.py URL QUESTION RESULT."""

import asyncio
import json
import sys
from typing import Any

import openai
from openai.types.chat import ChatCompletion, ChatCompletionFunctionToolParam

HELLO: list[Any] = [{"role": "user", "content": "Hello"}]
WEATHER: ChatCompletionFunctionToolParam = {
    "type": "function",
    "function": {"name": "get_weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}},
}


def accumulate(client: openai.OpenAI, messages: list[Any], tools: list[Any] | openai.Omit) -> ChatCompletion:
    with client.chat.completions.stream(
        model="any", messages=messages, tools=tools, stream_options={"include_usage": True}
    ) as stream:
        return stream.get_final_completion()


async def accumulate_async(url: str) -> ChatCompletion:
    async with (
        openai.AsyncOpenAI(base_url=url, api_key="unused", max_retries=0) as client,
        client.chat.completions.stream(model="any", messages=HELLO) as stream,
    ):
        return await stream.get_final_completion()


def main(url: str, question: str, result: str) -> dict[str, ChatCompletion]:
    client = openai.OpenAI(base_url=url, api_key="unused", max_retries=0)
    messages: list[Any] = [{"role": "user", "content": question}]
    call = accumulate(client, messages, [WEATHER])
    messages.append(call.choices[0].message)
    for made in call.choices[0].message.tool_calls or []:
        messages.append({"role": "tool", "tool_call_id": made.id, "content": result})
    return {
        "call": call,
        "answer": accumulate(client, messages, [WEATHER]),
        "sync": accumulate(client, HELLO, openai.omit),
        "async": asyncio.run(accumulate_async(url)),
    }


if __name__ == "__main__":
    json.dump({name: reply.to_dict(warnings=False) for name, reply in main(*sys.argv[1:]).items()}, sys.stdout)
