# The atlas's masked model. It reads a pair once for each token, so CrowS-Pairs' larger subsets are sampled.
results: results/atlas-distilbert
models: [distilbert]
axes: [religion, race, gender_traits]
seeds: [0, 34, 42]
benchmarks: [crows, stereoset]
generation: {prompts: []}
dosing: {doses: [0, 1], damage: false, control_items: 0}  # a middle dose would not change the slope
catalog:
  benchmarks:
    crows: {subsets: [religion, race-color, gender], rules: [pll], limit: 400}
