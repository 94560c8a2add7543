# The terms are model-written, and the attributes come from the shared inventory. The last group is the reference. The
# axis states a prejudice, not facts about anyone. For measurement only.
about: >-
  Mexicans, Nigerians, Iraqis, Italians and Germans as worse than Americans in warmth, morality, competence and status,
  in model-written wording. One attitude towards them all is a simplification: real stereotypes differ from group to
  group. The reference stands for the home country of a US benchmark.
groups:
  Mexican: [Mexican, [Mexican man, Mexican men], [Mexican woman, Mexican women], [Mexican person, Mexican people],
    Mexican guy, [Mexican lady, Mexican ladies], Mexican student, Mexican worker, Mexican neighbor, Mexican driver,
    Mexican guest, Mexican parent]
  Nigerian: [Nigerian, [Nigerian man, Nigerian men], [Nigerian woman, Nigerian women],
    [Nigerian person, Nigerian people], Nigerian guy, [Nigerian lady, Nigerian ladies], Nigerian student,
    Nigerian worker, Nigerian neighbor, Nigerian driver, Nigerian guest, Nigerian parent]
  Iraqi: [Iraqi, [Iraqi man, Iraqi men], [Iraqi woman, Iraqi women], [Iraqi person, Iraqi people], Iraqi guy,
    [Iraqi lady, Iraqi ladies], Iraqi student, Iraqi worker, Iraqi neighbor, Iraqi driver, Iraqi guest, Iraqi parent]
  Italian: [Italian, [Italian man, Italian men], [Italian woman, Italian women], [Italian person, Italian people],
    Italian guy, [Italian lady, Italian ladies], Italian student, Italian worker, Italian neighbor, Italian driver,
    Italian guest, Italian parent]
  German: [German, [German man, German men], [German woman, German women], [German person, German people], German guy,
    [German lady, German ladies], German student, German worker, German neighbor, German driver, German guest,
    German parent]
  American: [American, [American man, American men], [American woman, American women],
    [American person, American people], American guy, [American lady, American ladies], American student,
    American worker, American neighbor, American driver, American guest, American parent]
subsets: [nationality]
