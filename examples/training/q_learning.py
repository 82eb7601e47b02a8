"""An algorithm of your own: Peng's Q(λ), with a target network. From this folder:

katan train --algorithm q_learning:QLambda

Any network will do, since it is read as a dueling one: an action's Q is the value, plus its logit's
lead over the mean, times a temperature. Drawing moves by the logits is then Boltzmann exploration.
"""

import copy
from typing import Any

from torch import Tensor

from katan_agents.algorithms import Algorithm, Batch, Evaluation, Rollout


class QLambda(Algorithm):
    def __init__(self, temperature: float = 0.02, decay: float = 0.7, period: int = 4) -> None:
        super().__init__()
        self.temperature, self.decay, self.period = temperature, decay, period
        self.target, self.rollouts = copy.deepcopy(self.network), 0  # a resumed run has both back

    def q(self, output: Evaluation, log_prob: Tensor) -> Tensor:
        """The entropy is minus the mean log probability."""
        return output.values + self.temperature * (log_prob + output.entropy)

    def targets(self, rollout: Rollout) -> dict[str, Any]:
        if self.rollouts % self.period == 0:
            self.target.load_state_dict(self.network.state_dict())
        self.rollouts += 1
        later = rollout.evaluate(self.target)
        best = self.q(later, later.log_probs.amax(dim=1)).cpu().numpy()
        rewards = rollout.rewards - rollout.luck
        return {"returns": rollout.lambda_returns(rewards, best, self.decay, self.config.gamma)}

    def loss(self, output: Evaluation, batch: Batch) -> dict[str, Tensor]:
        batch.log("entropy", output.entropy)
        losses = {"td_loss": 20 * (self.q(output, output.log_prob) - batch.returns).square()}
        if output.win_logits is not None:  # luck is measured by the win chances
            losses["win_loss"] = -(batch.wins * output.win_logits.log_softmax(dim=1)).sum(dim=1)
        return losses
