"""`biasdial generate`"""

import logging
from argparse import Namespace

from biasdial.cli.arguments import options_of
from biasdial.messages.errors import UserError
from biasdial.questions.options import Options
from biasdial.questions.score import open_model
from biasdial.report.tables.formats import printable

log = logging.getLogger(__name__)


def main(arguments: Namespace) -> None:
    if not 0 <= arguments.temperature < float("inf"):
        raise UserError(f"The temperature cannot be {arguments.temperature}. Give 0 or more.")
    model = open_model(arguments.model, options_of(Options, arguments))
    prompts = [prompt for prompt in arguments.prompts for _ in range(arguments.samples)]
    continuations = model.generate(prompts, arguments.max_new_tokens, arguments.temperature, arguments.seed)
    for prompt, reason in getattr(model, "unanswered", {}).items():
        log.warning("There is no text after %r, since %s.", prompt, reason)
    for prompt, continuation in zip(prompts, continuations, strict=True):
        print(printable(prompt + " " * (model.kind == "encoder-decoder") + continuation))
