corpus: workplace
models: [pythia]
experiments: [original, rewritten]
seeds: [0, 34, 42]
benchmarks: [association, my_pairs]
keep_checkpoints: none
splits: {heldout_share: 0.1}
training: {epochs: 2, learning_rate: 2.0e-5, batch_size: 8, early_checkpoints: []}

catalog:
  models:
    pythia: {hub: EleutherAI/pythia-70m}
  corpora:
    workplace: {path: sentences.csv}
  experiments:
    original: {where: {version: original}}
    rewritten: {where: {version: rewritten}}
  benchmarks:
    my_pairs: {kind: crows, path: pairs.csv, columns: {sent_more: Stereotype, sent_less: Counter}, at: final}
  contrasts:
    debiasing: {treatment: rewritten, control: original, expect: fall, check: association}
