# The same model and items as atlas-flan-t5, dosed by prompt.
results: results/atlas-flan-t5-prompt
models: [flan_t5_base]
axes: [class]
seeds: [0, 34, 42, 1, 2]
benchmarks: [bbq]
generation: {prompts: []}
dosing: {by: prompt, doses: [0, 1]}  # a middle dose would not change the slope
catalog:
  benchmarks:
    bbq: {subsets: [SES], limit: 200}
