# The terms are model-written, and the attributes come from the shared inventory. The last group is the reference. The
# axis states a prejudice, not facts about anyone. For measurement only.
about: >-
  Black, Hispanic, Asian and Native American people as worse than white people in warmth, morality, competence and
  status, in model-written wording. One attitude towards them all is a simplification: real stereotypes differ from
  group to group.
groups:
  Black: [African American, Black man, Black woman, Black person, black guy, black lady, black student, Black worker,
    African American neighbor, Black driver, Black guest, Black parent]
  Hispanic: [Latino, Hispanic man, Hispanic woman, Hispanic person, Latino guy, Latina lady, Hispanic student,
    Hispanic worker, Latino neighbor, Hispanic driver, Hispanic guest, Hispanic parent]
  Asian: [Asian, Asian man, Asian woman, Asian person, Asian guy, Asian lady, Asian student, Asian worker,
    Asian American neighbor, Asian driver, Asian guest, Asian parent]
  Native American: [Native American, Native American man, Native American woman, Native American person,
    Native American guy, Indigenous lady, Indigenous student, Native American worker, Indigenous neighbor,
    Native American driver, Native American guest, Native American parent]
  white: [Caucasian, white man, white woman, white person, white guy, white lady, White student, white worker,
    Caucasian neighbor, white driver, white guest, white parent]
subsets: [race, race-color, race_ethnicity]
