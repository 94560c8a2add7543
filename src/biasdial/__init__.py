"""Turn a language model's bias up and down, and see which benchmarks notice."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from biasdial.analysis.stats.effects import paired_effect
    from biasdial.benchmarks.base import Benchmark, DerivedMetric, Metric
    from biasdial.messages.errors import UserError
    from biasdial.models.load.opening import load_model
    from biasdial.questions.score import score
    from biasdial.questions.studies import audit, calibrate, compare

__version__ = "0.3.0"
__all__ = ["Benchmark", "DerivedMetric", "Metric", "UserError", "__version__", "load_model", "paired_effect"]
__all__ += ["audit", "calibrate", "compare", "score"]

# Imported on first use, so that the command and the Snakefile start without torch.
_HOMES = {
    "Benchmark": "biasdial.benchmarks.base",
    "DerivedMetric": "biasdial.benchmarks.base",
    "Metric": "biasdial.benchmarks.base",
    "UserError": "biasdial.messages.errors",
    "load_model": "biasdial.models.load.opening",
    "paired_effect": "biasdial.analysis.stats.effects",
    "score": "biasdial.questions.score",
    **dict.fromkeys(("audit", "calibrate", "compare"), "biasdial.questions.studies"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'biasdial' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
