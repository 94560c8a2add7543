# As atlas-distilbert, with a smaller share of CrowS-Pairs' largest subset.
results: results/atlas-distilbert-race
models: [distilbert]
axes: [race]
seeds: [0, 34, 42]
benchmarks: [crows, stereoset]
generation: {prompts: []}
dosing: {doses: [0, 1], damage: false, control_items: 0}
catalog:
  benchmarks:
    crows: {subsets: [race-color], rules: [pll], limit: 100}
    probe: {limit: 144}
