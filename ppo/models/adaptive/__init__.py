"""The default filter: a few passes of analysis, weights and synthesis, each at another frame length."""

from ppo.models.adaptive.model import Adaptive

__all__ = ["Adaptive"]
