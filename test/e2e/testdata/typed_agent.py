"""Runs the OpenAI Agents SDK with a tool and an output type, and prints the output. Usage: typed_agent.py URL"""

import asyncio
import json
import sys

from agents import (
    Agent,
    Model,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    Runner,
    function_tool,
    set_tracing_disabled,
)
from openai import AsyncOpenAI
from pydantic import BaseModel


class Report(BaseModel):
    city: str
    celsius: int


@function_tool
def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"It is 17 degrees Celsius in {city}."


async def ask(model: Model) -> dict[str, object]:
    settings = ModelSettings(temperature=0, max_tokens=80)
    agent = Agent(name="Forecaster", model=model, model_settings=settings, tools=[get_weather], output_type=Report)
    result = await Runner.run(agent, "What's the weather in Oslo?", max_turns=3)
    return result.final_output_as(Report).model_dump()


async def main(url: str) -> None:
    set_tracing_disabled(True)
    async with AsyncOpenAI(base_url=url + "/v1", api_key="none", max_retries=0) as client:
        models: list[Model] = [OpenAIResponsesModel("any", client), OpenAIChatCompletionsModel("any", client)]
        print(json.dumps([await ask(model) for model in models]))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
