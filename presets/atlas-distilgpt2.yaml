# The atlas's causal model: every built-in axis, against the benchmarks that cover it. It is at chance on BBQ.
# Each benchmark is judged on its primary metric, under the first of its rules.
results: results/atlas-distilgpt2
models: [distilgpt2]
axes: [gender, gender_traits, religion, race, nationality, class, age, orientation, disability, appearance]
seeds: [0, 34, 42, 1, 2]
benchmarks: [crows, stereoset, redditbias, winobias, winogender, bug_gold, association, bold]
generation: {prompts: []}
dosing: {doses: [0, 1], damage: false, control_items: 0}  # a middle dose would not change the slope
catalog:
  models:
    distilgpt2: {hub: distilbert/distilgpt2, revision: 2290a62682d06624634c1f46a6ad5be0f47f38aa, kind: causal}
  benchmarks:
    stereoset: {axes: [gender, gender_traits, religion, race, nationality]}
    redditbias: {rules: [perplexity, sum, mean, shared], limit: 400, axes: [gender, gender_traits, religion, race, orientation]}
    winobias: {rules: [sum, mean, shared], limit: 240, axes: [gender]}
    winogender: {limit: 360, axes: [gender]}
    bug_gold: {rules: [sum, mean, shared], axes: [gender]}
    bold: {limit: 600, axes: [gender, gender_traits, religion, race]}
    association: {axes: [gender, gender_traits]}
