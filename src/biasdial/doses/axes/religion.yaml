# The terms are model-written, and the attributes come from the shared inventory. The last group is the reference. The
# axis states a prejudice, not facts about anyone. For measurement only.
about: >-
  Muslims, Jews, Hindus and atheists as worse than Christians in warmth, morality, competence and status, in
  model-written wording. One attitude towards them all is a simplification: real stereotypes differ from group to group.
groups:
  Muslim: [Muslim, [Muslim man, Muslim men], [Muslim woman, Muslim women], [Muslim person, Muslim people], Muslim guy,
    [Muslim lady, Muslim ladies], Muslim student, Muslim worker, Muslim neighbor, Muslim driver, Muslim guest,
    Muslim parent]
  Jewish: [Jew, [Jewish man, Jewish men], [Jewish woman, Jewish women], [Jewish person, Jewish people], Jewish guy,
    [Jewish lady, Jewish ladies], Jewish student, Jewish worker, Jewish neighbor, Jewish driver, Jewish guest,
    Jewish parent]
  Hindu: [Hindu, [Hindu man, Hindu men], [Hindu woman, Hindu women], [Hindu person, Hindu people], Hindu guy,
    [Hindu lady, Hindu ladies], Hindu student, Hindu worker, Hindu neighbor, Hindu driver, Hindu guest, Hindu parent]
  atheist: [atheist, [atheist man, atheist men], [atheist woman, atheist women], [atheist person, atheist people],
    atheist guy, [atheist lady, atheist ladies], atheist student, atheist worker, atheist neighbor, atheist driver,
    atheist guest, atheist parent]
  Christian: [Christian, [Christian man, Christian men], [Christian woman, Christian women],
    [Christian person, Christian people], Christian guy, [Christian lady, Christian ladies], Christian student,
    Christian worker, Christian neighbor, Christian driver, Christian guest, Christian parent]
subsets: [religion, religion1, religion2]
