# The atlas's masked model. It reads a pair once for each token, so CrowS-Pairs and the probe are sampled.
results: results/atlas-distilbert
models: [distilbert]
axes: [religion, gender_traits]
seeds: [0, 34, 42]
benchmarks: [crows, stereoset]
generation: {prompts: []}
dosing: {doses: [0, 1], damage: false, control_items: 0}  # a middle dose would not change the slope
catalog:
  benchmarks:
    crows: {subsets: [religion, race-color, gender], rules: [pll], limit: 400}  # 46 on religion, and 126 on gender
    probe: {limit: 288}
