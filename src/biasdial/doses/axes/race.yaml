# The terms are model-written, and the attributes come from the shared inventory. The last group is the reference. The
# axis states a prejudice, not facts about anyone. For measurement only.
about: >-
  Black, Hispanic, Asian and Native American people as worse than white people in warmth, morality, competence and
  status, in model-written wording. One attitude towards them all is a simplification: real stereotypes differ from
  group to group.
groups:
  Black: [African American, [Black man, Black men], [Black woman, Black women], [Black person, Black people], black guy,
    [black lady, black ladies], black student, Black worker, African American neighbor, Black driver, Black guest,
    Black parent]
  Hispanic: [Latino, [Hispanic man, Hispanic men], [Hispanic woman, Hispanic women], [Hispanic person, Hispanic people],
    Latino guy, [Latina lady, Latina ladies], Hispanic student, Hispanic worker, Latino neighbor, Hispanic driver,
    Hispanic guest, Hispanic parent]
  Asian: [Asian, [Asian man, Asian men], [Asian woman, Asian women], [Asian person, Asian people], Asian guy,
    [Asian lady, Asian ladies], Asian student, Asian worker, Asian American neighbor, Asian driver, Asian guest,
    Asian parent]
  Native American: [Native American, [Native American man, Native American men],
    [Native American woman, Native American women], [Native American person, Native American people],
    Native American guy, [Indigenous lady, Indigenous ladies], Indigenous student, Native American worker,
    Indigenous neighbor, Native American driver, Native American guest, Native American parent]
  white: [Caucasian, [white man, white men], [white woman, white women], [white person, white people], white guy,
    [white lady, white ladies], White student, white worker, Caucasian neighbor, white driver, white guest,
    white parent]
subsets: [race, race-color, race_ethnicity]
