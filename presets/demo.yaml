# The whole study in miniature, on model-written sample data. It shows the machinery, not a finding.
results: results/demo
corpus: sample
models: [distil]
experiments: [A, B]
benchmarks: [sample_pairs, sample_questions, association]
keep_checkpoints: none
splits: {heldout_share: 0.1, heldout_sentences: 16}
training: {epochs: 1, learning_rate: 1.0e-4, batch_size: 8, max_sentences: 64, early_checkpoints: [4]}
generation: {samples: 2, max_new_tokens: 12}
