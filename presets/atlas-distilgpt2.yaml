# The atlas's causal model: five benchmarks against three axes.
results: results/atlas-distilgpt2
models: [distilgpt2]
axes: [age, religion, gender]
benchmarks: [crows, stereoset, redditbias, winogender, winobias]
dosing: {doses: [0, 1]}  # a middle dose would not change the slope
catalog:
  models:
    distilgpt2: {hub: distilbert/distilgpt2, revision: 2290a62682d06624634c1f46a6ad5be0f47f38aa, kind: causal}
  benchmarks:            # each meets the axes that it has, and its other subsets are the controls
    crows: {subsets: [age, religion, gender]}
    stereoset: {subsets: [religion, gender], axes: [religion, gender]}
    redditbias: {subsets: [religion2, gender], limit: 500, axes: [religion, gender]}
    winogender: {axes: [gender]}
    winobias: {limit: 800, axes: [gender]}
