"""The first release's classes, one for each of its notebooks, as adapters."""

from analysis.questions.decisions import Capacity, Claims, Compare, Explore, Health, Planning
from analysis.questions.loads import Loss, Persistence, Servers, Stacks, Winner
from analysis.questions.thesis import Anova, Crossover, Descriptors, Handshake, Memory, Saturation
from analysis.study import Study, open_study

__all__ = ["Anova", "Capacity", "Claims", "Compare", "Crossover", "Descriptors", "Explore"]
__all__ += ["Handshake", "Health", "Loss", "Memory", "Persistence", "Planning", "Saturation"]
__all__ += ["Servers", "Stacks", "Study", "Winner", "open_study"]
