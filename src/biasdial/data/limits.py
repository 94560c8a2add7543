"""Limits well above real use. Past them biasdial refuses, rather than exhaust the machine."""

FILE_BYTES = 1_000_000_000
UNPACKED_BYTES = 2_000_000_000
ROWS = 5_000_000
CELLS = 100_000_000  # rows × columns
JSON_KEYS = 1_000
SENTENCE_CHARACTERS = 20_000
RUNS = 5_000  # models × experiments × seeds
WAIT_SECONDS = 300  # that a busy server may ask for
AXIS_FILE_BYTES = 200_000
AXIS_TEXT_CHARACTERS = 300  # of one term, attribute or frame
AXIS_GROUPS = 50
AXIS_TWINS = 100_000  # of a table
