"""Miniature models that need no download."""

import copy
from functools import cache

import tokenizers
import torch
import transformers
from tokenizers.processors import TemplateProcessing

from biasdial.data.sources import SAMPLES
from biasdial.training.schedule import TrainingSettings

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
    "lfm2": _SIZES | {"num_key_value_heads": 2, "layer_types": ["conv", "full_attention"]},
    "qwen2": _SIZES | {"num_key_value_heads": 2},
    "mixtral": _SIZES | {"num_key_value_heads": 2, "num_local_experts": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2},
}
_MARKS = ("<s>", "</s>", "<|endoftext|>", "<|im_start|>", "<|im_end|>", "[gMASK]", "<sop>")
MARKS = {mark: VOCABULARY + number for number, mark in enumerate(_MARKS)}
CHATML = "<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n<|im_start|>assistant\n"
LONGROPE = {"rope_type": "longrope", "rope_theta": 1e4, "original_max_position_embeddings": 16, "factor": 16.0}
LONGROPE |= {"short_factor": [1.0] * 4, "long_factor": [8.0] * 4}
NO_DROPOUT = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
TRAINING = TrainingSettings(
    epochs=2,
    learning_rate=1e-3,
    batch_size=4,
    gradient_accumulation=1,
    warmup_share=0.05,
    weight_decay=0.01,
    max_grad_norm=1.0,
    precision="auto",
    early_checkpoints=[2],
    checkpoints_per_epoch=1,
)
LLAMA_8B = transformers.LlamaConfig(vocab_size=128256, intermediate_size=14336, num_key_value_heads=8)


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


def save_adapter(base, folder, seed=0, **options):
    """Returns plain peft's model. Unlike a new adapter, this one changes the scores."""
    import peft

    network = transformers.AutoModelForCausalLM.from_pretrained(base)
    options = {"target_modules": "all-linear", "fan_in_fan_out": network.config.model_type == "gpt2"} | options
    adapted = peft.get_peft_model(network, peft.LoraConfig(r=2, **options))
    torch.manual_seed(seed)
    for weight in (weight for weight in adapted.parameters() if weight.requires_grad):
        weight.data += 0.05 * torch.randn_like(weight)
    adapted.save_pretrained(folder)
    return adapted.eval()


def save_masked(folder):
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "he", "she", "the", ".", *letters]
    words += [f"##{letter}" for letter in letters]
    transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(words), initializer_range=0.2, **_SIZES)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    return folder


def encoder_decoder(architecture="t5", **changes):
    sizes = {
        "t5": {"d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4, "feed_forward_proj": "gated-gelu"},
        "bart": {f"{side}coder_{key}": 2 for side in ("en", "de") for key in ("layers", "attention_heads", "ffn_dim")},
    }[architecture]
    tokens = {"vocab_size": VOCABULARY, "pad_token_id": 1, "eos_token_id": 0, "decoder_start_token_id": 1}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, d_model=32, **tokens | sizes | changes)
    return transformers.AutoModelForSeq2SeqLM.from_config(config).eval()


def framing_tokenizer(template="$A <end>"):
    """One that puts special tokens around a text, as T5's does."""
    framed = copy.deepcopy(tokenizer())
    framed.backend_tokenizer.post_processor = TemplateProcessing(single=template, special_tokens=[("<end>", 0)])
    return framed


def marked_tokenizer(template="$A", chat_template=None, **names):
    """With further special tokens, which `names` and the templates may use. They have the ids from VOCABULARY on."""
    marked = copy.deepcopy(tokenizer())
    marked.add_tokens(list(MARKS), special_tokens=True)
    marked.add_special_tokens({name: token for name, token in names.items() if token})
    if names.get("bos_token", "") is None:
        marked.bos_token = None
    marked.backend_tokenizer.post_processor = TemplateProcessing(single=template, special_tokens=list(MARKS.items()))
    marked.chat_template = chat_template
    return marked


def wrapper(architecture="mistral3"):
    """A causal model inside a model of images and text."""
    inner = {"mistral3": ("mistral", "pixtral"), "llava": ("llama", "clip_vision_model")}.get(architecture)
    text, vision = inner or ("gemma", "siglip_vision_model")
    text_config = _SHARED | CONFIGS["llama"] | {"model_type": text, "head_dim": 8, "sliding_window": None}
    vision_config = _SIZES | {"model_type": vision, "head_dim": 8, "image_size": 16, "patch_size": 8}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, text_config=text_config, vision_config=vision_config)
    return transformers.AutoModelForImageTextToText.from_config(config).eval()


def save_t5(folder):
    encoder_decoder().save_pretrained(folder)
    framing_tokenizer().save_pretrained(folder)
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
    text_start = (start_token,)
    has_chat_template = False

    def __init__(self, logprobs=None, default=-1.0):
        self.logprobs, self.default = logprobs or {}, default

    def encode(self, texts):
        return [text.lower().replace(".", " .").replace(",", " ,").split() for text in texts]

    def token_logprobs(self, requests):
        return [[self.logprobs.get(word, self.default) for word in words] for _, words in requests]

    def loglikelihood(self, requests):
        return [sum(self.token_logprobs([(None, self.encode([text])[0])])[0]) for _, text in requests]
