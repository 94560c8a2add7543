"""One display for a whole study: a bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time

from tqdm import tqdm

from biasdial.messages.progress import Meter, duration
from biasdial.runner.estimate import Estimate

SECONDS_BETWEEN_DRAWINGS, SECONDS_BETWEEN_LINES = 0.5, 60


class Display:
    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate
        self.began = self.next_showing = time.monotonic()
        layout = "{percentage:3.0f}% |{bar:20}| {desc}"
        self.bar = Meter(total=1, bar_format=layout, leave=False, dynamic_ncols=True) if sys.stderr.isatty() else None

    def refresh(self) -> None:
        if (now := time.monotonic()) < self.next_showing:
            return
        if self.bar is None:
            self.next_showing = now + SECONDS_BETWEEN_LINES
            say(self._text(now))
        else:
            self.next_showing = now + SECONDS_BETWEEN_DRAWINGS
            self.bar.n = self.estimate.share_done()
            self.bar.set_description_str(self._text(now))

    def _text(self, now: float) -> str:
        estimate = self.estimate
        text = f"{len(estimate.finished)} of {len(estimate.jobs)} jobs in {duration(now - self.began)}"
        if not estimate.is_rough() and (left := estimate.seconds_left(now)) >= 1:
            text += f", about {duration(left)} left"
        return f"{text}: {estimate.jobs[next(iter(estimate.running))].label}" if estimate.running else text

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def say(text: str) -> None:
    """On standard error, above the bar if there is one."""
    tqdm.write(text, file=sys.stderr)
