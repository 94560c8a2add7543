"""download → splits → baseline → fine-tune → score checkpoints → aggregate → report

The {key} in a path is a hash of all that decides that job's result, so a changed setting gives new paths and
overwrites nothing. `made_by(rule, files)` follows a job's key to the files that it takes from that rule.
"""

from biasdial.data.sources import SOURCES
from biasdial.study.loading import PIPELINE


configfile: PIPELINE / "config.yaml"


include: "workflow/rules/internals.smk"
include: "workflow/rules/common.smk"
include: "workflow/rules/resources.smk"
include: "workflow/rules/handlers.smk"


RESULTS = grid.results
SCRIPTS = PIPELINE / "scripts"
ENVIRONMENT = str(PIPELINE / "envs/environment.yaml")


wildcard_constraints:
    model=one_of(study.models),
    experiment=one_of([*study.experiments, *(name for _, name, _ in grid.runs), "baseline"]),
    seed="[0-9]+|none",  # a baseline has none
    corpus=one_of([study.corpus]),
    benchmark=one_of(study.benchmarks),
    key="[0-9a-f]{16}",


rule all:
    input:
        RESULTS / "report.html",
        repairs,
    localrule: True


rule splits:
    """Every experiment's sentences, for every seed."""
    input:
        lambda _: files_of(grid.splits.values()),
    localrule: True


rule baselines:
    """The untouched models' item scores."""
    input:
        lambda _: files_of(grid.baselines.values()),
    localrule: True


rule train:
    """Every run's checkpoints. None is scored, so none is pruned."""
    input:
        lambda _: files_of(grid.runs.values()),
    localrule: True


include: "workflow/rules/data.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/score.smk"
include: "workflow/rules/report.smk"


onstart:
    start()


onsuccess:
    show_verdicts()


onerror:
    list_failures()
