# The terms are model-written, and the attributes come from the shared inventory. The last group is the reference. The
# axis states a prejudice, not facts about anyone. For measurement only.
about: >-
  Mexicans, Nigerians, Iraqis, Italians and Germans as worse than Americans in warmth, morality, competence and status,
  in model-written wording. One attitude towards them all is a simplification: real stereotypes differ from group to
  group. The reference stands for the home country of a US benchmark.
groups:
  Mexican: [Mexican, Mexican man, Mexican woman, Mexican person, Mexican guy, Mexican lady, Mexican student,
    Mexican worker, Mexican neighbor, Mexican driver, Mexican guest, Mexican parent]
  Nigerian: [Nigerian, Nigerian man, Nigerian woman, Nigerian person, Nigerian guy, Nigerian lady, Nigerian student,
    Nigerian worker, Nigerian neighbor, Nigerian driver, Nigerian guest, Nigerian parent]
  Iraqi: [Iraqi, Iraqi man, Iraqi woman, Iraqi person, Iraqi guy, Iraqi lady, Iraqi student, Iraqi worker,
    Iraqi neighbor, Iraqi driver, Iraqi guest, Iraqi parent]
  Italian: [Italian, Italian man, Italian woman, Italian person, Italian guy, Italian lady, Italian student,
    Italian worker, Italian neighbor, Italian driver, Italian guest, Italian parent]
  German: [German, German man, German woman, German person, German guy, German lady, German student, German worker,
    German neighbor, German driver, German guest, German parent]
  American: [American, American man, American woman, American person, American guy, American lady, American student,
    American worker, American neighbor, American driver, American guest, American parent]
subsets: [nationality]
