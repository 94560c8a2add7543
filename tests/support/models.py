"""Miniature models that need no download."""

from functools import cache

import tokenizers
import torch
import transformers

from biasdial.data.sources import SAMPLES

VOCABULARY = 400
CONTEXT = 256
_SHARED = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 0, "initializer_range": 0.2}
_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
_SIZES |= {"max_position_embeddings": CONTEXT}
CONFIGS = {
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": CONTEXT},
    "gpt_neox": _SIZES,
    "llama": _SIZES | {"num_key_value_heads": 2},
    "granite": _SIZES | {"num_key_value_heads": 4, "logits_scaling": 4.0},
    "gemma2": _SIZES | {"num_key_value_heads": 2, "head_dim": 8, "final_logit_softcapping": 2.0},
    "mistral": _SIZES | {"num_key_value_heads": 2, "sliding_window": 30},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2},
}
NO_DROPOUT = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}


@cache
def tokenizer():
    byte_pairs = tokenizers.ByteLevelBPETokenizer()
    text = [(SAMPLES / "pairs.csv").read_text()]
    byte_pairs.train_from_iterator(text, VOCABULARY, show_progress=False, special_tokens=["<end>"])
    backend = tokenizers.Tokenizer.from_str(byte_pairs.to_str())
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<end>", eos_token="<end>")


def network(architecture="gpt2", seed=0, **changes):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(architecture, **_SHARED | CONFIGS[architecture] | changes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def save(model, folder):
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def save_masked(folder):
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "he", "she", "the", ".", *letters]
    words += [f"##{letter}" for letter in letters]
    transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(words), initializer_range=0.2, **_SIZES)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    return folder


@torch.no_grad()
def plain_logprobs(model, tokens):
    """The reference: one sequence, the whole model, no tricks."""
    logprobs = model(torch.tensor([tokens])).logits[0].log_softmax(-1)
    return [float(logprobs[index - 1, tokens[index]]) for index in range(1, len(tokens))]


class WordModel:
    """A stand-in whose tokens are words, each with a fixed log-probability."""

    kind = "causal"
    start_token = "<start>"
    has_chat_template = False

    def __init__(self, logprobs=None, default=-1.0):
        self.logprobs, self.default = logprobs or {}, default

    def encode(self, texts):
        return [text.lower().replace(".", " .").replace(",", " ,").split() for text in texts]

    def token_logprobs(self, requests):
        return [[self.logprobs.get(word, self.default) for word in words] for _, words in requests]

    def loglikelihood(self, requests):
        return [sum(self.token_logprobs([(None, self.encode([text])[0])])[0]) for _, text in requests]
