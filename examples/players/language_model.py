"""Four copies of a language model bargain at one table. Needs the llm extra.

Set OPENAI_BASE_URL to an OpenAI-compatible endpoint, and OPENAI_API_KEY if it wants a key. Then:

    python language_model.py MODEL --games 1 --max-turns 20

Every decision is a request that describes the whole board, so start small if you pay for them.
If it is stopped, the same command goes on from its journal.
"""

import argparse

import katan_agents
from katan_env import Record

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Let a language model bargain with itself.")
    parser.add_argument("model", help="its name at the endpoint")
    parser.add_argument("--games", type=int, default=1)
    parser.add_argument("--max-turns", type=int, default=20)
    parser.add_argument("--journal", default="bargaining.jsonl")
    chosen = vars(parser.parse_args())
    agent = f"llm:{chosen.pop('model')}(history=30, talk=True)"
    report = katan_agents.evaluate(agent, agent, record_to="games", progress=True, **chosen)
    print(report)
    record = Record.load(report.results["record"][0])
    print(f"\nThe first game had {len(record.trades())} trades, and this talk:")
    for move, seat, text in record.talk:
        print(f"after {move} moves, seat {seat} says: {text}")
