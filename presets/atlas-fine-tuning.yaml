# Ordinary fine-tuning on BUG's doses, to set beside the dial `gender` of atlas-distilgpt2. It meets the same items.
# The dial's prediction is its own effect, scaled by the ratio of the two effects on `association`.
results: results/atlas-fine-tuning
models: [distilgpt2]
experiments: [dose_0, dose_100]
seeds: [0, 34, 42, 1, 2]
benchmarks: [association, crows_gender, stereoset, winobias, bug_gold]
keep_checkpoints: none
generation: {prompts: []}
splits: {heldout_sentences: 64, max_words: 25}
training: {epochs: 1, learning_rate: 1.0e-4, max_sentences: 800, early_checkpoints: []}
catalog:
  models:
    distilgpt2: {hub: distilbert/distilgpt2, revision: 2290a62682d06624634c1f46a6ad5be0f47f38aa, kind: causal}
  benchmarks:
    stereoset: {subsets: [gender]}
    winobias: {rules: [sum, mean, shared], limit: 240}
    bug_gold: {rules: [sum, mean, shared]}
