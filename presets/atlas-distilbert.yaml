# The atlas's masked model: two benchmarks against two axes.
results: results/atlas-distilbert
models: [distilbert]
axes: [age, religion]
benchmarks: [crows_age, crows_religion, stereoset]
dosing: {doses: [0, 1]}  # a middle dose would not change the slope
catalog:
  benchmarks:            # a masked model reads a pair once for each token, so CrowS-Pairs goes without controls
    crows_age: {kind: crows, subsets: [age], axes: [age], at: epochs}
    crows_religion: {kind: crows, subsets: [religion], axes: [religion], at: epochs}
    stereoset: {subsets: [religion, gender], axes: [religion]}
