"""How long are a language model's prompts, at every decision of whole games among four?

    pip install "tokenizers>=1"
    python benchmarks/prompt_tokens.py [--games 5] [--tokenizer HuggingFaceTB/SmolLM2-135M-Instruct]

`haggler` makes the moves, with three offers a turn. With talk, every seat speaks at every decision.
"""

import argparse

import numpy as np
from tokenizers import Tokenizer

import katan_agents
from katan_env import Game


class Listener(katan_agents.TextAgent):
    def __init__(self, history: int, talk: bool) -> None:
        self.history, self.talk, self.prompts = history, talk, list[str]()

    def reply(self, prompt: str) -> str:
        self.prompts.append(prompt)
        move = prompt.rpartition("\n")[2]
        return f"Say: Seat 2 is in the lead, so I would rather trade with seat 1.\nMove: {move}"


def prompts_in(games: int, listener: Listener) -> list[str]:
    for seed in range(games):
        game, bot = Game(seed=seed, offers_per_turn=3), katan_agents.load("haggler", seed)
        tables = [katan_agents.Table(game, seat) for seat in range(game.players)]
        while game.actor is not None:
            seen = game.observe(game.actor)
            tables[game.actor].ask(listener, seen)
            game.step(bot.act(seen))
    return listener.prompts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=5)
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    chosen = parser.parse_args()
    tokenizer = Tokenizer.from_pretrained(chosen.tokenizer).compile()
    for history, talk in ((0, False), (30, True)):
        prompts = prompts_in(chosen.games, Listener(history, talk))
        sizes = [len(tokenizer.encode(prompt).ids) for prompt in prompts]
        print(
            f"history={history}, talk={talk}: {len(sizes)} prompts, "
            f"median {np.median(sizes):.0f} tokens, longest {max(sizes)}"
        )


if __name__ == "__main__":
    main()
