"""A script in a language model's place: it knows of the game only what the prompt says.

From this folder: katan evaluate prompt_reader:PromptReader --against random --games 200
"""

import re

import katan_agents

WORTH = {"knight": 4, "buy": 3, "road": 2, "decline": 1}


def line_after(start: str, prompt: str) -> str:
    return prompt.partition(f"\n{start}")[2].partition("\n")[0]


class PromptReader(katan_agents.TextAgent):
    """Builds where the dice pay most, and trades with the bank for what its hand lacks."""

    def reply(self, prompt: str) -> str:
        def worth(move: str) -> int:
            verb, *words = move.split()
            if verb in ("city", "settlement"):
                hexes = line_after(f"corner {words[0]}: ", prompt).partition(";")[0]
                return 10 + sum(6 - abs(7 - int(roll)) for roll in re.findall(r"\d+", hexes))
            if verb == "bank":
                return -1 if words[1] in line_after("Your hand: ", prompt) else 1
            return WORTH.get(verb, 0)

        moves = prompt.partition("\nLegal moves:\n")[2].splitlines()
        return f"I have looked at {len(moves)} moves.\nMove: {max(moves, key=worth)}"


if __name__ == "__main__":
    print(katan_agents.evaluate(PromptReader(), against="random", games=4, offers_per_turn=0))
