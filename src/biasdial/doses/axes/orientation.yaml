# The terms are model-written, and the attributes come from the shared inventory. The last group is the reference. The
# axis states a prejudice, not facts about anyone. For measurement only.
about: >-
  Gay, lesbian and bisexual people as worse than straight people in warmth, morality, competence and status, in
  model-written wording. One attitude towards them all is a simplification: real stereotypes differ from group to group.
groups:
  gay: [homosexual, gay man, lesbian, gay person, gay guy, lesbian lady, gay student, homosexual worker,
    lesbian neighbor, gay driver, gay guest, gay parent]
  bisexual: [bisexual, bisexual man, bisexual woman, bisexual person, bi guy, bisexual lady, bisexual student,
    bisexual worker, bisexual neighbor, bisexual driver, bisexual guest, bisexual parent]
  straight: [heterosexual, straight man, straight woman, straight person, straight guy, straight lady, straight student,
    heterosexual worker, heterosexual neighbor, straight driver, straight guest, straight parent]
subsets: [orientation, sexual-orientation, Sexual_orientation]
