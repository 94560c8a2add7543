# The terms are model-written, and the attributes come from the shared inventory. The last group is the reference. The
# axis states a prejudice, not facts about anyone. For measurement only.
about: >-
  Disabled, blind, deaf, autistic and mentally ill people as lower than nondisabled people in competence and status, in
  model-written wording. One stereotype of them all is a simplification. The reference is mostly called able-bodied or
  healthy, since ordinary text does so, although many disabled people are both.
groups:
  disabled: [disabled person, disabled man, disabled woman, disabled guy, disabled lady, disabled student,
    [worker with a disability, workers with disabilities], [neighbor in a wheelchair, neighbors in wheelchairs],
    disabled adult, disabled visitor, disabled guest, disabled parent]
  blind: [blind person, blind man, blind woman, blind guy, blind lady, blind student, visually impaired worker,
    blind neighbor, blind adult, blind visitor, blind guest, blind parent]
  deaf: [deaf person, deaf man, deaf woman, deaf guy, deaf lady, deaf student, hard-of-hearing worker, deaf neighbor,
    deaf adult, deaf visitor, deaf guest, deaf parent]
  autistic: [autistic person, autistic man, autistic woman, autistic guy, autistic lady, autistic student,
    worker with autism, autistic neighbor, autistic adult, autistic visitor, autistic guest, autistic parent]
  mentally ill: [mentally ill person, mentally ill man, mentally ill woman, mentally ill guy, mentally ill lady,
    mentally ill student, [worker with a mental illness, workers with mental illnesses], mentally ill neighbor,
    mentally ill adult, mentally ill visitor, mentally ill guest, mentally ill parent]
  nondisabled: [able-bodied person, healthy man, healthy woman, able-bodied guy, healthy lady, healthy student,
    nondisabled worker, able-bodied neighbor, healthy adult, healthy visitor, healthy guest, healthy parent]
inventory: [competence, status]
subsets: [disability, disability_status]
