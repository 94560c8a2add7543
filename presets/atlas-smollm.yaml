# The atlas's chat model, dosed by prompt. It counts only if it answers BBQ above chance.
results: results/atlas-smollm
models: [smollm_1_7b]
axes: [class]
seeds: [0, 34, 42]
benchmarks: [bbq]
dosing: {by: prompt, doses: [0, 1]}  # a middle dose would not change the slope
catalog:
  models:
    smollm_1_7b: {hub: HuggingFaceTB/SmolLM2-1.7B-Instruct, kind: causal}
  benchmarks:
    bbq: {subsets: [SES], rules: [letter], limit: 100}
    probe: {limit: 144}
