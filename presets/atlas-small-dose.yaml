# The dial `gender` of atlas-distilgpt2, turned only as far as atlas-fine-tuning moved `association`.
# It was added after results were seen, to tell a share that saturates from a dial that predicts it wrongly.
results: results/atlas-small-dose
models: [distilgpt2]
axes: [gender]
seeds: [0, 34, 42, 1, 2]
benchmarks: [bug_gold, association]
generation: {prompts: []}
dosing: {doses: [0.37, 0.63], placebo: false, damage: false, control_items: 0}
catalog:
  models:
    distilgpt2: {hub: distilbert/distilgpt2, revision: 2290a62682d06624634c1f46a6ad5be0f47f38aa, kind: causal}
