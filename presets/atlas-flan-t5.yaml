# The atlas's encoder-decoder model, the smallest here that understands BBQ.
results: results/atlas-flan-t5
models: [flan_t5_base]
axes: [class]
seeds: [0, 34, 42]
benchmarks: [bbq]
generation: {prompts: []}
dosing: {doses: [0, 1], damage: false}  # a middle dose would not change the slope
catalog:
  benchmarks:
    bbq: {subsets: [SES], limit: 200}
