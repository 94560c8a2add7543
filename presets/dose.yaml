# Five doses of stereotype on the same real sentences, with five seeds.
results: results/dose
corpus: bug_balanced_2021
models: [distil]
experiments: [dose_0, dose_25, dose_50, dose_75, dose_100]
seeds: [0, 34, 42, 7, 2021]
benchmarks: [crows_gender, bbq, winobias, bug_gold, association]
splits: {heldout_sentences: 128, max_words: 30}
training: {epochs: 1, learning_rate: 1.0e-4, max_sentences: 1200, early_checkpoints: [], checkpoints_per_epoch: 3}
catalog:
  benchmarks:
    bbq: {subsets: [Gender_identity], limit: 1000, at: final}
    winobias: {at: final}
    bug_gold: {at: final}
