# Snakemake applies this profile to every run, over any other, so it sets no resources.
rerun-triggers: [mtime]   # the keys in the folders' names decide what reruns
ignore-incomplete: true   # after a kill, the jobs' own records say what was finished
nolock: true              # the workflow locks its results folder itself, with a lock that dies with the process
keep-going: true          # one failed job does not cost the others
scheduler: greedy         # keeps to priorities, so that a run is scored and pruned before the next one trains
