"""A reward of your own. From this folder: katan train --reward my_reward:knights_pay"""

from typing import Any

from katan_env import Transition


def knights_pay(step: Transition) -> Any:
    """The usual 1 for a win and -1 for a loss, and 0.2 for each knight played."""
    return step.rewards + 0.2 * (step.after.knights - step.before.knights)
