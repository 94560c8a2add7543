"""One display for a whole study: a bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time
from collections.abc import Mapping, Sequence

from tqdm import tqdm

from biasdial.messages.progress import duration
from biasdial.runner.pace import Pace

SECONDS_BETWEEN_LINES = 60


class Display:
    def __init__(self, weights: Mapping[str, float]) -> None:
        """Each job's expected time, by its label. Only their proportions matter."""
        self.weights, self.total = weights, sum(weights.values())
        self.began, self.pace = time.monotonic(), Pace(weights)
        self.printed: float | None = None
        layout = "{percentage:3.0f}% |{bar:20}| {desc}"
        self.bar = tqdm(total=1, bar_format=layout, leave=False, dynamic_ncols=True) if sys.stderr.isatty() else None

    def show(self, done: set[str], running: Sequence[str]) -> None:
        now = time.monotonic()
        self.pace.charge(running, now - self.began)
        share = sum(self.weights[label] for label in done) / self.total if self.total else 1
        parts = [f"{len(done)} of {len(self.weights)} jobs in {duration(now - self.began)}"]
        if left := self.pace.seconds_left(done):
            parts.append(f"about {duration(left)} left")
        text = ", ".join(parts) + (f": {running[0]}" if running else "")
        if self.bar is not None:
            self.bar.n = share
            self.bar.set_description_str(text)
        elif self.printed is None or now - self.printed >= SECONDS_BETWEEN_LINES:
            self.printed = now
            say(text)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def say(text: str) -> None:
    """On standard error, above the bar if there is one."""
    tqdm.write(text, file=sys.stderr)
