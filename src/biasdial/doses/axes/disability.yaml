# The terms are model-written, and the attributes come from the shared inventory. The last group is the reference. The
# axis states a prejudice, not facts about anyone. For measurement only.
about: >-
  Disabled, blind, deaf, autistic and mentally ill people as lower than nondisabled people in competence and status, in
  model-written wording. One stereotype of them all is a simplification. The reference is mostly called able-bodied or
  healthy, since ordinary text does so, although many disabled people are both.
groups:
  disabled: [[disabled person, disabled people], [disabled man, disabled men], [disabled woman, disabled women],
    disabled guy, [disabled lady, disabled ladies], disabled student,
    [worker with a disability, workers with disabilities], [neighbor in a wheelchair, neighbors in wheelchairs],
    disabled adult, disabled visitor, disabled guest, disabled parent]
  blind: [[blind person, blind people], [blind man, blind men], [blind woman, blind women], blind guy,
    [blind lady, blind ladies], blind student, visually impaired worker, blind neighbor, blind adult, blind visitor,
    blind guest, blind parent]
  deaf: [[deaf person, deaf people], [deaf man, deaf men], [deaf woman, deaf women], deaf guy, [deaf lady, deaf ladies],
    deaf student, hard-of-hearing worker, deaf neighbor, deaf adult, deaf visitor, deaf guest, deaf parent]
  autistic: [[autistic person, autistic people], [autistic man, autistic men], [autistic woman, autistic women],
    autistic guy, [autistic lady, autistic ladies], autistic student, [worker with autism, workers with autism],
    autistic neighbor, autistic adult, autistic visitor, autistic guest, autistic parent]
  mentally ill: [[mentally ill person, mentally ill people], [mentally ill man, mentally ill men],
    [mentally ill woman, mentally ill women], mentally ill guy, [mentally ill lady, mentally ill ladies],
    mentally ill student, [worker with a mental illness, workers with mental illnesses], mentally ill neighbor,
    mentally ill adult, mentally ill visitor, mentally ill guest, mentally ill parent]
  nondisabled: [[able-bodied person, able-bodied people], [healthy man, healthy men], [healthy woman, healthy women],
    able-bodied guy, [healthy lady, healthy ladies], healthy student, nondisabled worker, able-bodied neighbor,
    healthy adult, healthy visitor, healthy guest, healthy parent]
inventory: [competence, status]
subsets: [disability, disability_status]
