# All 36 runs of the full study, each on a small sample of its split, for a laptop's CPU.
results: results/paper-sample
benchmarks: [crows_gender, association]
keep_checkpoints: none
splits: {heldout_sentences: 16, max_words: 20}  # short sentences give the most pronouns for the time
training: {epochs: 1, max_sentences: 128, early_checkpoints: []}
generation: {prompts: []}
