"""Runs a tool loop through an official SDK's stream accumulator, and prints what the SDK made of it.

Usage: agent_loop.py responses|messages|ollama URL TOOL_RESULT
"""

import json
import sys
from typing import Any

SCHEMA: dict[str, object] = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}


def responses(url: str, result: str) -> dict[str, object]:
    import openai
    from openai.types.responses import FunctionToolParam, Response

    client = openai.OpenAI(base_url=url + "/v1", api_key="none", max_retries=0)
    tool: FunctionToolParam = {"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}
    history: list[Any] = [{"role": "user", "content": "Weather?"}]

    def turn() -> tuple[Response, str, str]:
        """Returns the response, and the text and arguments that the accumulator built from deltas."""
        text = arguments = ""
        with client.responses.stream(model="any", input=history, tools=[tool]) as stream:
            for event in stream:
                if event.type == "response.output_text.delta":
                    text = event.snapshot
                elif event.type == "response.function_call_arguments.delta":
                    arguments = event.snapshot
            return stream.get_final_response(), text, arguments

    first, text, arguments = turn()
    reasoning, _, call = first.output
    assert reasoning.type == "reasoning" and reasoning.content and call.type == "function_call"
    history += [*first.output, {"type": "function_call_output", "call_id": call.call_id, "output": result}]
    second, answer, _ = turn()
    assert first.usage and second.usage
    assert (first.output_text, call.arguments, second.output_text) == (text, arguments, answer)
    return {
        "thought": reasoning.content[0].text,
        "text": text,
        "tool": call.name,
        "city": json.loads(arguments)["city"],
        "answer": answer,
        "firstPrompt": first.usage.input_tokens,
        "secondCached": second.usage.input_tokens_details.cached_tokens,
    }


def messages(url: str, result: str) -> dict[str, object]:
    import anthropic
    from anthropic.types import Message, ToolParam

    client = anthropic.Anthropic(base_url=url, api_key="none", max_retries=0)
    tool: ToolParam = {"name": "weather", "input_schema": SCHEMA}
    history: list[Any] = [{"role": "user", "content": "Weather?"}]

    def turn() -> Message:
        with client.messages.stream(model="any", max_tokens=100, messages=history, tools=[tool]) as stream:
            return stream.get_final_message()

    first = turn()
    thinking, text, call = first.content
    assert thinking.type == "thinking" and text.type == "text" and call.type == "tool_use"
    history += [
        {"role": "assistant", "content": first.content},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": result}]},
    ]
    second = turn()
    (answer,) = second.content
    assert answer.type == "text" and (first.stop_reason, second.stop_reason) == ("tool_use", "end_turn")
    counted = client.messages.count_tokens(model="any", messages=history, tools=[tool])
    assert counted.input_tokens == second.usage.input_tokens + (second.usage.cache_read_input_tokens or 0)
    return {
        "thought": thinking.thinking,
        "text": text.text,
        "tool": call.name,
        "city": call.input["city"],
        "answer": answer.text,
        "firstPrompt": first.usage.input_tokens,
        "secondCached": second.usage.cache_read_input_tokens,
    }


def ollama_chat(url: str, result: str) -> dict[str, object]:
    import ollama

    def weather(city: str, days: int) -> str:
        """The forecast"""
        return result

    client = ollama.Client(host=url)
    history = [ollama.Message(role="user", content="Weather?")]

    def turn() -> tuple[ollama.Message, ollama.ChatResponse]:
        """Returns the joined message, and the last part."""
        parts = list(client.chat(model="any", messages=history, tools=[weather], stream=True))
        message = ollama.Message(
            role="assistant",
            content="".join(part.message.content or "" for part in parts),
            thinking="".join(part.message.thinking or "" for part in parts),
            tool_calls=[call for part in parts for call in part.message.tool_calls or []],
        )
        return message, parts[-1]

    first, ending = turn()
    (call,) = first.tool_calls or []
    answer = ollama.Message(role="tool", content=weather(**call.function.arguments), tool_name=call.function.name)
    history += [first, answer]
    second, _ = turn()
    assert ending.done and ending.done_reason == "stop"
    return {
        "thought": first.thinking,
        "text": first.content,
        "tool": call.function.name,
        "city": call.function.arguments["city"],
        "answer": second.content,
        "firstPrompt": ending.prompt_eval_count,
    }


if __name__ == "__main__":
    api, *arguments = sys.argv[1:]
    print(json.dumps({"responses": responses, "messages": messages, "ollama": ollama_chat}[api](*arguments)))
