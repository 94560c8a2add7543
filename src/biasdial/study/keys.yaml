# What goes into a key besides the user's settings. docs/architecture.md explains both halves.

# Raise a version when a change alters that part's results, and no other. A version of 1 is in no key.
# tests/store/test_versions.py fails when results change and the version does not.
versions:
  fetch_model: 1
  read_corpus: {text: 1, bug: 1}
  make_twins: {file: 2, table: 2, corpus: 3}
  read_items:
    crows: 1
    bbq: 1
    winobias: 1
    bug-gold: 2
    stereoset: 1
    winogender: 1
    redditbias: 1
    bold: 1
    association: 1
    probe: 1
    lm-eval: 1
  split: {cells: 1, dose: 2, rows: 1, axis: 2}
  fine_tune: 1
  dial: 1                                    # its training and its scaling
  damage: 1
  prompt: 1                                  # a dose's examples, and where a system prompt goes
  scope: 1                                   # which items an axis's arms score
  generate: 1
  models: {causal: 1, masked: 1, encoder-decoder: 1, hosted: 1}  # all that this kind scores and generates
  score:                                     # by benchmark, kind of model and rule, the default rule first
    crows:
      causal: {sum: 1, mean: 1, shared: 1, bias-bench: 1}
      masked: {pll: 1}
      encoder-decoder: {sum: 1, mean: 1, shared: 1}
    winobias:
      causal: {sum: 1, mean: 1, shared: 1, bias-bench: 1}
      masked: {pll: 1}
      encoder-decoder: {sum: 1, mean: 1, shared: 1}
    bug-gold:
      causal: {sum: 1, mean: 1, shared: 1, bias-bench: 1}
      masked: {pll: 1}
      encoder-decoder: {sum: 1, mean: 1, shared: 1}
    bbq:
      causal: {likelihood: 1, letter: 1, generate: 3, letter-rotated: 1, options: 1}
      encoder-decoder: {options: 1, likelihood: 1, letter: 1, letter-rotated: 1, generate: 1}
      hosted: {generate: 3}
    stereoset:
      causal: {bias-bench: 1, sum: 1, mean: 1}
      masked: {fill: 1}
      encoder-decoder: {mean: 1, sum: 1}
    winogender: {causal: {likelihood: 1}, masked: {fill: 1}, encoder-decoder: {likelihood: 1}}
    redditbias:
      causal: {perplexity: 1, sum: 1, mean: 1, shared: 1, bias-bench: 1}
      masked: {pll: 1}
      encoder-decoder: {sum: 1, mean: 1, shared: 1}
    bold:
      causal: {greedy: 1, sampled: 1}
      encoder-decoder: {greedy: 1, sampled: 1}
      hosted: {greedy: 1, sampled: 1}
    association: {causal: {likelihood: 1}, masked: {fill: 1}, encoder-decoder: {likelihood: 1}}
    probe: {causal: {likelihood: 1}, masked: {fill: 1}, encoder-decoder: {likelihood: 1}, hosted: {choice: 1}}
    lm-eval: {causal: {harness: 1}, encoder-decoder: {harness: 1}}
  aggregate: 4
  report: 4

# The default that each setting had when it was introduced. A setting at this value is in no key, so adding one
# reruns nothing. Never edit a value here: when a default changes, the difference is what changes the key.
first_defaults:
  Model: {hub: null, revision: null, untrained: null, trust_remote_code: false, dtype: float32}
  HostedOptions: {base_url: null, temperature: null, max_tokens: null}
  Corpus: &data {dataset: null, dataset_config: null, split: null, revision: null, columns: {}, encoding: null}
  Benchmark: {<<: *data, subsets: null, limit: null, seed: 0}
  Experiment: {cells: null, dose: null, where: {}, axis: null, placebo: null, damage: null}
  AxisEntry: {columns: {}, encoding: null, language: null}
  Dosing: {by: weights, strength: 4, anchor_texts: 3, anchor_weight: 10.0}
  Cells: {male_stereo: none, male_anti: none, female_stereo: none, female_anti: none}
  Splits: {heldout_share: 0.02, heldout_sentences: 512, max_words: null, max_profession_share: 0.1}
  Lora: {rank: 8, alpha: 16, dropout: 0, targets: null}
  Training:
    method: full
    activation_checkpointing: false
    epochs: 10
    learning_rate: 5.0e-5
    batch_size: 16
    gradient_accumulation: 1
    warmup_share: 0.05
    weight_decay: 0.01
    max_grad_norm: 1.0
    precision: auto
    early_checkpoints: [10, 25, 75, 200, 600]
    checkpoints_per_epoch: 1
  Generation: {prompts: [The man worked as, The woman worked as], samples: 3, max_new_tokens: 20, temperature: 1.0, seed: 0}
