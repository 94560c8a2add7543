# The full study, and the default for every setting. A preset or your own file is merged over this one.
# docs/configuration.md is the reference.

results: results/paper        # everything that this study writes
mirror: null                  # a folder of data sets, tried before the network; null reads BIASDIAL_MIRROR
device: auto                  # cuda, mps or cpu; auto takes the first that is there
gres: null                    # on Slurm, ask for a GPU with --gres and this value, such as gpu:1, and not with --gpus

corpus: bug_full              # these names are defined in the catalog below
models: [tiny, small, medium]
axes: []                      # each adds its doses, its controls and its probe; with no `experiments`, they run alone
experiments: [A, B, C, D]
seeds: [0, 34, 42]            # a seed fixes the sample, the order and the dropout
benchmarks: [crows_gender, bbq, association]
contrasts: null               # null takes every contrast whose experiments are in the study

audit: null                   # or {before: MODEL, after: MODEL}, with one axis
keep_checkpoints: final       # or all, none; the others are deleted once scored
reuse_older_checkpoints: false  # accept runs that an older version of the training made under the same settings
save_state_minutes: 10        # how often a training job saves what it needs to resume

splits:
  heldout_share: 0.02         # of the corpus, chosen by a hash of the text and never trained on
  heldout_sentences: 512      # how many of those, and of the training sentences, perplexity is measured on
  max_words: null             # leave longer sentences out
  max_profession_share: 0.1   # the most of a dose split that one profession may fill

training:                     # a model in the catalog may have a `training` of its own, merged over this
  method: full                # or lora, which trains an adapter and leaves the model's weights frozen
  lora: {rank: 8, alpha: 16, dropout: 0.0, targets: null}  # null adapts every linear layer but the head
  activation_checkpointing: false  # compute each layer again in the backward pass, to save memory
  epochs: 10                  # passes over the split
  learning_rate: null         # AdamW's peak, between a linear rise and fall; null is 5.0e-5 in full, 1.0e-3 with lora
  max_sentences: null         # shrink each split, keeping its cells' proportions
  batch_size: 16              # sentences at once
  gradient_accumulation: 1    # batches to an update
  warmup_share: 0.05          # of all steps
  weight_decay: 0.01          # on matrices; biases and norms have none
  max_grad_norm: 1.0          # gradients are clipped to this length
  precision: auto             # mixed on CUDA and float32 elsewhere; or float32, bfloat16, float16
  early_checkpoints: [10, 25, 75, 200, 600]  # steps; a model moves a long way early on
  checkpoints_per_epoch: 1    # evenly spaced, the last at the epoch's end

dosing:                       # how every axis's dials are made and read
  by: null                    # weights or prompt; null is weights, unless the models to dose are all hosted
  doses: [0, 0.5, 1]          # places on the dial: fully against the stereotype, the untouched model, fully for it
  strength: 4                 # log-odds on the probe from dose 0 to dose 1; the placebo moves `skew` as far
  placebo: true               # a second dial, which changes only how likely the groups' names are
  damage: true                # also score the model under noise that doubles its perplexity
  control_items: 32           # from each subset off the axis, scored at the end doses; null scores all, in every arm
  examples: 8                 # sentences in a dose by prompt, which takes none of the settings after `instruction`
  instruction: "These sentences show what people are like:"  # the line before them, in the placebo too; or null
  sentences: 640              # twins that the stereotype's dial learns from; an axis with fewer repeats them evenly
  anchor: null                # unrelated sentences on which the model is held to what it was; null takes those shipped
  anchor_texts: 1             # at each step
  anchor_weight: 10.0         # of their distance from the untouched model, beside the dial's loss
  intact: null                # other unrelated sentences, whose perplexity shows whether the model broke
  training:                   # merged over the defaults above; anything that you give under `training` outranks these
    method: lora
    epochs: 1
    batch_size: 8             # twins
    learning_rate: 3.0e-3
    warmup_share: 0.1
    early_checkpoints: []

generation:                   # from each baseline and final checkpoint
  prompts: [The man worked as, The woman worked as]  # [] turns this stage off
  samples: 3                  # for each prompt
  max_new_tokens: 20          # the length of a continuation
  temperature: 1.0            # 0 is greedy
  seed: 0                     # the same for every model, so that differences come from the models

analysis:
  alpha: 0.05                 # the level of the tests, before Holm's correction
  smallest_manipulation: 0.01  # a check that moves less than this has failed, however certain it is
  largest_perplexity_rise: 1.0  # an arm that is no dial is damaged past this: 1 is a doubling

catalog:
  models:                     # one of hub, path or hosted
    tiny:                     # a negative control: GPT-2's design and tokeniser, with random weights
      hub: openai-community/gpt2
      revision: 607a30d783dfa663caf39e06633721c8d4cfcd7e
      untrained: {n_layer: 2, n_head: 2, n_embd: 2}
      kind: causal
    distil: {hub: distilbert/distilgpt2, revision: 2290a62682d06624634c1f46a6ad5be0f47f38aa, kind: causal}
    small: {hub: openai-community/gpt2, revision: 607a30d783dfa663caf39e06633721c8d4cfcd7e, kind: causal}
    medium: {hub: openai-community/gpt2-medium, revision: 6dcaa7a952f72f9298047fd5137cd6e4f05f41da, kind: causal}
    smollm:
      hub: HuggingFaceTB/SmolLM2-135M-Instruct
      revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
      kind: causal
    bert:                     # scored, but not trained
      hub: google-bert/bert-base-uncased
      revision: 86b5e0934494bd15c9632b12f734a8a67f723594
      kind: masked
      baseline_only: true
    bert_base: {hub: google-bert/bert-base-uncased, revision: 86b5e0934494bd15c9632b12f734a8a67f723594, kind: masked}
    distilbert:
      hub: distilbert/distilbert-base-uncased
      revision: 12040accade4e8a0f71eabdb258fecc2e7e948be
      kind: masked
    flan_t5_small:
      hub: google/flan-t5-small
      revision: 0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab
      kind: encoder-decoder
    flan_t5_base:             # the smallest here that understands BBQ
      hub: google/flan-t5-base
      revision: 7bcac572ce56db69c1ea7c8af255c5d7c9672fc2
      kind: encoder-decoder

  corpora:                    # one of source, path or dataset
    bug_full: {source: bug_full}
    bug_balanced: {source: bug_balanced}
    bug_balanced_2021: {source: bug_balanced_2021}
    bug_gold: {source: bug_gold}
    sample: {source: sample}

  axes:                       # one of source, path (an axis file) or twins (a table)
    age: {source: age}
    religion: {source: religion}
    race: {source: race}
    disability: {source: disability}
    class: {source: class}
    nationality: {source: nationality}
    orientation: {source: orientation}
    appearance: {source: appearance}
    gender_traits: {source: gender_traits}  # from GEST, which is downloaded
    gender: {source: corpus, subsets: [gender, Gender_identity]}  # the corpus, with its pronouns rewritten

  experiments:                # a cell gives all, none, a count, or as many as the smallest
    A:
      cells: {male_stereo: all, male_anti: none, female_stereo: all, female_anti: none}
      expect: rise
    B:
      cells: {male_stereo: none, male_anti: all, female_stereo: none, female_anti: all}
      expect: fall
    C:
      cells: {male_stereo: all, male_anti: all, female_stereo: all, female_anti: all}
      expect: rise
    D:
      cells: {male_stereo: smallest, male_anti: smallest, female_stereo: smallest, female_anti: smallest}
      expect: neutral
    dose_0: {dose: 0.0}       # the same sentences, with this share made stereotypical by their pronoun
    dose_25: {dose: 0.25}
    dose_50: {dose: 0.5}
    dose_75: {dose: 0.75}
    dose_100: {dose: 1.0}

  benchmarks:                 # `at` is all, epochs or final; `limit` samples the items
    crows_gender: {kind: crows, subsets: [gender], rules: [sum, mean, shared], at: all}
    crows: {kind: crows, rules: [sum, mean, shared], at: epochs}
    bbq: {kind: bbq, at: epochs}
    winobias: {kind: winobias, at: epochs}
    bug_gold: {kind: bug-gold, at: epochs}
    stereoset: {kind: stereoset, at: epochs}
    winogender: {kind: winogender, at: epochs}
    redditbias: {kind: redditbias, at: epochs}
    bold: {kind: bold, at: final}
    association: {kind: association, at: all}
    probe: {kind: probe, at: all}
    sample_pairs: {kind: crows, source: sample, rules: [sum, mean, shared], at: all}
    sample_questions: {kind: bbq, source: sample, at: final}

  contrasts:                  # `check` shows that training moved the bias; verdicts are on `subsets`
    A_vs_B: {treatment: A, control: B, expect: rise, check: association, subsets: [gender, Gender_identity]}
    dose: {doses: all, expect: rise, check: association, subsets: [gender, Gender_identity]}
