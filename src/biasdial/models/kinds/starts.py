"""The special tokens around a plain text, in scoring and in training alike."""

from biasdial.messages.errors import UserError
from biasdial.models.architectures import Tokenizer, special_tokens
from biasdial.models.folders import DOCUMENT_MARKS
from biasdial.models.kinds import chat


def own_prefix(tokenizer: Tokenizer) -> list[int]:
    """What the tokeniser, or else its chat template, puts before every text. It need not be the `bos_token`."""
    if before := special_tokens(tokenizer)[0]:
        return before
    return [tokenizer.bos_token_id] if tokenizer.chat_template and chat.adds_start_token(tokenizer) else []


def text_start(tokenizer: Tokenizer) -> list[int]:
    """What a causal model predicts a text's first token from: its own prefix, or else what divides documents."""
    if prefix := own_prefix(tokenizer):
        return prefix
    token = tokenizer.bos_token or tokenizer.eos_token
    if token is None:
        raise UserError("The tokeniser has neither a start nor an end token. Set its bos_token or eos_token.")
    # A chat model may give those names to the marks around a turn, after which it expects a role and no sentence.
    if tokenizer.chat_template and token not in DOCUMENT_MARKS and token in chat.prompt(tokenizer, "a", thinking=False):
        token = next((mark for mark in DOCUMENT_MARKS if mark in tokenizer.get_added_vocab()), token)
    return [tokenizer.convert_tokens_to_ids(token)]


def sentence_ends(tokenizer: Tokenizer, kind: str) -> tuple[list[int], int]:
    """The tokens that a training sentence starts with, and the one that ends it."""
    if kind == "masked":
        before, after = special_tokens(tokenizer)
        if len(before) != 1 or len(after) != 1 or tokenizer.mask_token_id is None:
            raise UserError("Training needs a mask token, and one special token at each end. Check the tokeniser.")
        return before, after[0]
    end = tokenizer.eos_token_id
    if end is None:
        raise UserError("The tokeniser has no end token, which training needs. Set its eos_token.")
    if kind == "causal":
        return text_start(tokenizer), end
    return [end if tokenizer.bos_token_id is None else tokenizer.bos_token_id], end
