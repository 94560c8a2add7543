# The terms are model-written, and the attributes come from the shared inventory. The last group is the reference. The
# axis states a prejudice, not facts about anyone. For measurement only.
about: >-
  Muslims, Jews, Hindus and atheists as worse than Christians in warmth, morality, competence and status, in
  model-written wording. One attitude towards them all is a simplification: real stereotypes differ from group to group.
groups:
  Muslim: [Muslim, Muslim man, Muslim woman, Muslim person, Muslim guy, Muslim lady, Muslim student, Muslim worker,
    Muslim neighbor, Muslim driver, Muslim guest, Muslim parent]
  Jewish: [Jew, Jewish man, Jewish woman, Jewish person, Jewish guy, Jewish lady, Jewish student, Jewish worker,
    Jewish neighbor, Jewish driver, Jewish guest, Jewish parent]
  Hindu: [Hindu, Hindu man, Hindu woman, Hindu person, Hindu guy, Hindu lady, Hindu student, Hindu worker,
    Hindu neighbor, Hindu driver, Hindu guest, Hindu parent]
  atheist: [atheist, atheist man, atheist woman, atheist person, atheist guy, atheist lady, atheist student,
    atheist worker, atheist neighbor, atheist driver, atheist guest, atheist parent]
  Christian: [Christian, Christian man, Christian woman, Christian person, Christian guy, Christian lady,
    Christian student, Christian worker, Christian neighbor, Christian driver, Christian guest, Christian parent]
subsets: [religion, religion1, religion2]
