"""One class per notebook. Each takes a study, and gives its answer, tables and figures."""

import pandas as pd

from analysis.questions.anova import Anova
from analysis.questions.capacity import Capacity
from analysis.questions.claims import Claims
from analysis.questions.compare import Compare
from analysis.questions.crossover import Crossover
from analysis.questions.descriptors import Descriptors
from analysis.questions.explore import Explore
from analysis.questions.handshake import Handshake
from analysis.questions.health import Health
from analysis.questions.loss import Loss
from analysis.questions.memory import Memory
from analysis.questions.persistence import Persistence
from analysis.questions.planning import Planning
from analysis.questions.question import Question
from analysis.questions.saturation import Saturation
from analysis.questions.servers import Servers
from analysis.questions.stacks import Stacks
from analysis.questions.study import Study, open_study
from analysis.questions.winner import Winner

__all__ = [
    "Anova",
    "Capacity",
    "Claims",
    "Compare",
    "Crossover",
    "Descriptors",
    "Explore",
    "Handshake",
    "Health",
    "Loss",
    "Memory",
    "Persistence",
    "Planning",
    "Saturation",
    "Servers",
    "Stacks",
    "Study",
    "Winner",
    "open_study",
]

# In the order of a report. `explore` is left out, since it needs someone at its controls.
QUESTIONS: dict[str, type[Question]] = {
    question.name: question
    for question in (
        *(Memory, Crossover, Anova, Descriptors, Saturation, Handshake),
        *(Servers, Loss, Stacks, Winner, Persistence, Claims),
        *(Health, Planning, Capacity, Compare),
    )
}


def answerable(runs: pd.DataFrame) -> dict[str, str | None]:
    """For each notebook, None if it can answer from these runs, or else the runs that it needs."""
    asked = {name: question(Study(runs)) for name, question in QUESTIONS.items()}
    return {name: None if question.groups else question.needs for name, question in asked.items()}
