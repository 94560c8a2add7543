"""How long a study has left, from the time that its finished jobs took."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

UNKNOWN_SHARE = 0.1  # of the work may be of stages that have finished no job, such as the report


class Pace:
    """Guesses can be tenfold out between stages or benchmarks, so a job is judged by the finished ones most like it."""

    def __init__(self, guesses: Mapping[str, float]) -> None:
        """Each job's guessed time, by its label, which begins with its stage."""
        self.guesses = {label: guess for label, guess in guesses.items() if guess}
        self.spent = defaultdict[str, float](float)
        self.charged_until = 0.0

    def charge(self, running: Sequence[str], elapsed: float) -> None:
        """Jobs side by side share the clock, and the gap before a job counts towards it."""
        for label in running:
            self.spent[label] += (elapsed - self.charged_until) / len(running)
        if running:
            self.charged_until = elapsed

    def seconds_left(self, done: Collection[str]) -> float | None:
        taken: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))  # by stage and guess
        for label in self.guesses.keys() & self.spent.keys() & {*done}:
            taken[label.split()[0]][self.guesses[label]].append(self.spent[label])
        left = unknown = 0.0
        for label in self.guesses.keys() - {*done}:
            guess, alike = self.guesses[label], taken[label.split()[0]]
            if alike:
                _, nearest = min((abs(math.log(other / guess)), other) for other in alike)
                left += max(0, fmean(alike[nearest]) * guess / nearest - self.spent.get(label, 0))
            else:
                unknown += guess
        return left if left and unknown <= UNKNOWN_SHARE * sum(self.guesses.values()) else None
