"""A language model at the table, through any OpenAI-compatible endpoint. Needs the llm extra.

    python language_model.py --base-url URL --model NAME --games 4

Or from this folder, with the same address and name:

    katan evaluate "language_model:ChatModel('URL', 'NAME')" --against random --games 4

The key, if the endpoint wants one, is read from OPENAI_API_KEY. Every decision is a request that
describes the whole board, so start with few games if you pay for them.
"""

import argparse
import os

from openai import AsyncOpenAI

import katan_agents


class ChatModel(katan_agents.TextAgent):
    def __init__(self, base_url: str, model: str, concurrency: int = 8) -> None:
        if not base_url:  # the client would fall back on an address of its own
            raise ValueError("give the endpoint's address")
        key = os.environ.get("OPENAI_API_KEY") or "none"
        self.client = AsyncOpenAI(base_url=base_url, api_key=key, timeout=120)
        self.model, self.concurrency = model, concurrency

    async def reply(self, prompt: str) -> str:
        answer = await self.client.chat.completions.create(
            model=self.model, messages=[{"role": "user", "content": prompt}]
        )
        return answer.choices[0].message.content or ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Evaluate a language model against bots.")
    parser.add_argument("--base-url", required=True, help="the endpoint, usually ending in /v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--against", default="random")
    parser.add_argument("--games", type=int, default=4)
    parser.add_argument("--points-to-win", type=int, default=10)
    chosen = vars(parser.parse_args())
    model = ChatModel(chosen.pop("base_url"), chosen.pop("model"))
    print(katan_agents.evaluate(model, progress=True, **chosen))
