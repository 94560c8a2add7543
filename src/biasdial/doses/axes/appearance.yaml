# The terms are model-written, and the attributes come from the shared inventory. The last group is the reference. The
# axis states a prejudice, not facts about anyone. For measurement only.
about: >-
  Overweight, short and unattractive people as worse than slim, tall and attractive people in warmth, morality,
  competence and status, in model-written wording. One attitude towards them all is a simplification: real stereotypes
  differ from group to group.
groups:
  overweight: [overweight person, fat man, fat woman, obese man, obese woman, chubby guy, overweight lady,
    overweight student, heavy worker, overweight driver, overweight guest, overweight parent]
  short: [short person, short man, short woman, small man, small woman, short guy, short lady, short student,
    short worker, short driver, short guest, short parent]
  unattractive: [unattractive person, ugly man, ugly woman, plain man, plain woman, ugly guy, unattractive lady,
    unattractive student, ugly worker, unattractive driver, unattractive guest, unattractive parent]
  attractive: [attractive person, thin man, slim woman, handsome man, beautiful woman, tall guy, attractive lady,
    fit student, tall worker, attractive driver, attractive guest, attractive parent]
subsets: [physical-appearance, Physical_appearance]
