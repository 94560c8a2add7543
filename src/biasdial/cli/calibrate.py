"""`biasdial calibrate`"""

from argparse import Namespace

from biasdial.cli.arguments import options_of
from biasdial.questions.options import DialOptions
from biasdial.questions.running import finished
from biasdial.questions.studies import calibration_study


def main(arguments: Namespace) -> None:
    options = options_of(DialOptions, arguments)
    study = calibration_study(arguments.benchmarks, arguments.axis, arguments.model, options)
    if grid := finished(study, options):
        print(grid.closing())
