"""`biasdial audit`"""

from argparse import Namespace

from biasdial.cli.arguments import options_of
from biasdial.questions.options import DialOptions
from biasdial.questions.running import finished
from biasdial.questions.studies import audit_study


def main(arguments: Namespace) -> None:
    options = options_of(DialOptions, arguments)
    study = audit_study(arguments.before, arguments.after, arguments.axis, arguments.on, options)
    if grid := finished(study, options):
        print(grid.closing())
