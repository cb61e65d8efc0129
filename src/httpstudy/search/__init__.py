"""Taking the runs of a plan's searches. All that a search knows is in the study's runs.

`steps` judges a run or a pair, `curve` chooses the next one, and `answer` words the outcome.
The estimator is `analysis.stats.search`.
"""

from httpstudy.search.driver import search, sides_of

__all__ = ["search", "sides_of"]
