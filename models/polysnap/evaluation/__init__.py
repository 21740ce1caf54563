"""How well a provider outlines objects whose true outlines are known."""

from polysnap.evaluation.drags import drags_to_goal
from polysnap.evaluation.run import Result, evaluate
from polysnap.evaluation.subjects import sample
from polysnap.evaluation.tables import summarise

__all__ = ["Result", "drags_to_goal", "evaluate", "sample", "summarise"]
