# A biasdial study. What you leave out takes its default. Paths start from this file's folder, and the
# results go to results/<this file's name>. As it stands, it runs on the package's sample data.

corpus: sample                 # or bug_balanced_2021, bug_full, or one of yours from the catalog
models: [distil]               # or tiny, small, medium, smollm, distilbert, flan_t5_base
experiments: [dose_0, dose_100]  # or A, B, C, D, dose_25, dose_50, dose_75
seeds: [0, 34, 42]             # a verdict needs three
benchmarks: [sample_pairs, association]  # or crows_gender, bbq, stereoset, winogender, and more
keep_checkpoints: final        # or all, none

training:
  method: full                 # or lora
  epochs: 1
  learning_rate: 1.0e-4        # with lora, leave this out: an adapter's default is 1.0e-3
  max_sentences: 1000

# Define your own things here, and then name them in the lists above.
# catalog:
#   models:
#     pythia: {hub: EleutherAI/pythia-70m}      # or {path: models/mine}
#   corpora:
#     mine: {path: sentences.csv, columns: {text: Sentence}}
#   experiments:
#     biased: {where: {version: original}}      # rows whose `version` column says original
#     debiased: {where: {version: rewritten}}
#   benchmarks:
#     my_pairs: {kind: crows, path: pairs.xlsx, columns: {sent_more: Stereotype, sent_less: Counter}}
#   contrasts:                                  # what the verdicts are about
#     debiasing: {treatment: debiased, control: biased, expect: fall, check: association}
