"""Asks about drawn pictures through each official SDK, and prints the answers by dialect and by what is right.

Usage: see_pictures.py URL
"""

import base64
import io
import json
import sys

import anthropic
import ollama
import openai
from PIL import Image, ImageDraw


def drawn(background: str, word: str) -> str:
    """Returns a PNG file in base64. It is wide, because a square one has four times the tiles."""
    image = Image.new("RGB", (512, 128), background)
    ImageDraw.Draw(image).text((256, 64), word, fill="black", anchor="mm", font_size=80)
    file = io.BytesIO()
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def chat(url: str, picture: str, question: str) -> str | None:
    reply = openai.OpenAI(base_url=url + "/v1", api_key="none", max_retries=0).chat.completions.create(
        model="any",
        temperature=0,
        max_tokens=16,
        messages=[
            {
                "role": "user",
                "content": [
                    {"type": "image_url", "image_url": {"url": "data:image/png;base64," + picture}},
                    {"type": "text", "text": question},
                ],
            }
        ],
    )
    return reply.choices[0].message.content


def responses(url: str, picture: str, question: str) -> str | None:
    reply = openai.OpenAI(base_url=url + "/v1", api_key="none", max_retries=0).responses.create(
        model="any",
        temperature=0,
        max_output_tokens=16,
        input=[
            {
                "role": "user",
                "content": [
                    {"type": "input_image", "image_url": "data:image/png;base64," + picture, "detail": "auto"},
                    {"type": "input_text", "text": question},
                ],
            }
        ],
    )
    return reply.output_text


def messages(url: str, picture: str, question: str) -> str | None:
    reply = anthropic.Anthropic(base_url=url, api_key="none", max_retries=0).messages.create(
        model="any",
        max_tokens=16,
        extra_body={"temperature": 0},
        messages=[
            {
                "role": "user",
                "content": [
                    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": picture}},
                    {"type": "text", "text": question},
                ],
            }
        ],
    )
    return "".join(block.text for block in reply.content if block.type == "text")


def ollama_chat(url: str, picture: str, question: str) -> str | None:
    reply = ollama.Client(url).chat(
        "any",
        [{"role": "user", "content": question, "images": [base64.b64decode(picture)]}],
        options={"temperature": 0, "num_predict": 16},
    )
    return reply.message.content


def main(url: str) -> None:
    cases = {
        "red": (drawn("red", ""), "What color is this image?"),
        "blue": (drawn("blue", ""), "What color is this image?"),
        "garden": (drawn("white", "GARDEN"), "What word is written in this image?"),
    }
    dialects = [chat, responses, messages, ollama_chat]
    answers = {ask.__name__: {right: ask(url, *case) for right, case in cases.items()} for ask in dialects}
    print(json.dumps(answers))


if __name__ == "__main__":
    main(sys.argv[1])
