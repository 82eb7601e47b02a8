"""Single games of a vector environment, for another library's kind of vector."""

from ..envs.common import reset_options
from ..envs.sub_env import SubEnv, assign
