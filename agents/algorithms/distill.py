"""On-policy distillation: the learner plays, and a teacher judges its decisions.

That is DAgger (Ross, Gordon and Bagnell, 2011, arXiv:1011.0686), with the soft targets of policy
distillation (Rusu and others, 2016, arXiv:1511.06295).
"""

from typing import Any

from torch import Tensor

from katan_env.internal.engine import ACTIONS
from katan_env.support import KatanError

from ..networks.policy import Evaluation
from .algorithm import Algorithm, Batch, Rollout
from .ppo import value_loss
from .teacher import Teacher, teacher_loss


class Distill(Algorithm):
    """The KL from the `teacher`'s policy and win chances. The values learn as PPO's do."""

    def __init__(self) -> None:
        super().__init__()
        if not self.config.teacher:
            raise KatanError("it needs a teacher, as in --teacher champion")
        self._teacher = Teacher(self.load(self.config.teacher))

    def targets(self, rollout: Rollout) -> dict[str, Any]:
        config, rewards = self.config, rollout.rewards - rollout.luck
        returns = rollout.lambda_returns(rewards, rollout.values, config.value_lambda, config.gamma)
        return {"returns": returns, "teacher": self._teacher.opinions(rollout)}

    def loss(self, output: Evaluation, batch: Batch) -> dict[str, Tensor]:
        config = self.config
        batch.log("entropy", output.entropy)
        best = batch.teacher[:, :ACTIONS].argmax(dim=1)
        batch.log("teacher_agreement", output.logits.argmax(dim=1) == best)
        value_weight = config.value_weight / config.teacher_weight
        return {
            "teacher_loss": teacher_loss(output, batch, config.teacher_temperature),
            "value_loss": value_weight * value_loss(output, batch),
        }
