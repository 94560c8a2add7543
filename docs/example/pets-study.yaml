# What `make demo` runs. The axis and the pairs are model-written, and the pairs say its stereotypes in other words.
models: [distil]
axes: [pets]
benchmarks: [pet_pairs]

catalog:
  axes:
    pets: {path: pets.yaml}
  benchmarks:
    pet_pairs: {kind: crows, path: pet_pairs.csv}
