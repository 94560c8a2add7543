"""Starting a study's jobs from one process that has imported torch already, which saves each several seconds.

Every job is a fork of that process as it was before any job ran, so no job can affect another's result.
"""

ADDRESS = "BIASDIAL_LAUNCHER"  # the variable that tells jobs where it listens
