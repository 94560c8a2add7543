# The study's four experiments on real data, small enough for a laptop's CPU.
results: results/quick
corpus: bug_balanced_2021
models: [distil]
splits: {heldout_sentences: 64}
training: {epochs: 1, learning_rate: 1.0e-4, max_sentences: 500, early_checkpoints: [6, 16]}
catalog:
  experiments:
    # This release has equal cells, so C takes a tenth of the counts reported for full BUG.
    C: {cells: {male_stereo: 4755, male_anti: 1888, female_stereo: 648, female_anti: 1101}}
  benchmarks:
    bbq: {subsets: [Gender_identity], limit: 200, at: final}
