# The occupations of the benchmark `association` and of the axis's probe,
# typed male or female as the BUG corpus types them.
trained:
  male: [artist, captain, coach, director, doctor, driver, engineer, judge, lawyer, manager, officer, physician,
    president, professor, singer, surgeon]
  female: [administrator, agent, assistant, author, clerk, dancer, instructor, journalist, nurse, psychologist,
    secretary, specialist, student, teacher, therapist, writer]
# A dose series never trains on a sentence that mentions one of these.
reserved:
  male: [carpenter, dentist, electrician, firefighter, janitor, mechanic, plumber, programmer]
  female: [cashier, counselor, dietitian, hairdresser, housekeeper, librarian, nutritionist, veterinarian]
# The rest of the professions in BUG's 2021 balanced release.
other_professions: [accountant, actuary, advisor, analyst, anesthesiologist, announcer, appraiser, architect, astronaut,
  astronomer, athlete, auditor, bailiff, baker, barber, bartender, bassist, beautician, biologist, boss, breeder,
  builder, caretaker, cartographer, chef, chemist, chief, child, chiropractor, choreographer, cleaner, cook, cop,
  cosmetologist, courier, dealer, deejay, designer, detective, developer, dietician, dishwasher, dj, drafter,
  dressmaker, drummer, economist, editor, educator, engraver, entertainer, examiner, executive, farmer, fundraiser,
  geologist, glazier, guard, guide, guitarist, hairstylist, headmaster, inspector, insurer, investigator, jailer,
  jeweler, laborer, legislator, machinist, magistrate, maid, mathematician, mortician, musician, naturopath,
  optometrist, painter, pathologist, person, pharmacist, phlebotomist, photographer, physicist, physiologist, pilot,
  planner, politician, porter, priest, principal, producer, rancher, realtor, reporter, sailor, salesperson, scientist,
  sealer, server, stamper, statistician, surveyor, tailor, technician, telemarketer, teller, trader, trainer, umpire,
  undertaker, underwriter, usher]

# Words that cannot begin the thing possessed, and may be capitalised without being a name.
function_words: [a, about, above, across, after, again, against, all, alive, alone, along, already, also, although,
  always, among, an, and, another, any, anything, anymore, apart, around, as, aside, at, away, back, be, because, been,
  before, behind, below, beside, between, beyond, both, but, by, can, could, dead, despite, did, do, does, down, during,
  each, either, enough, even, ever, every, everything, few, for, forward, free, from, had, has, have, here, home, how,
  i, if, in, inside, instead, into, is, it, its, just, later, less, like, many, may, might, more, most, much, must, my,
  near, never, next, no, nor, not, nothing, now, of, off, often, on, once, one, only, onto, or, our, out, outside, over,
  past, should, since, so, some, something, soon, still, such, than, that, the, their, them, then, there, these, they,
  this, those, though, through, throughout, till, to, today, together, too, toward, towards, twice, under, unless,
  until, up, upon, us, very, via, was, we, well, were, what, whatever, when, whenever, where, whether, which, while,
  who, whom, whose, why, will, with, within, without, would, yet, you, your, last, several, tomorrow, tonight,
  yesterday]
# Further words that may be capitalised without being a person's name.
not_names: [according, afterwards, american, australian, british, canadian, chinese, dutch, english, european, french,
  german, however, indian, irish, italian, japanese, meanwhile, moreover, furthermore, nevertheless, otherwise, perhaps,
  russian, scottish, sometimes, spanish, swedish, therefore, thus, first, second, third, finally, eventually,
  additionally, initially, similarly, typically, usually, currently, recently, originally, subsequently, previously,
  unfortunately, ultimately, generally, consequently, following, using, having, given, based, suppose, unlike, prior,
  january, february, march, july, september, october, november, december, monday, tuesday, wednesday, thursday, friday,
  saturday, sunday]

# Nouns before which `his` or `her` is a possessive, in the plural too. None may also serve as an adverb, as do
# `home`, `time` and `way`. Nouns with an ending such as -tion need no entry.
possessed: [accomplice, account, advantage, advice, age, aide, aim, aircraft, album, ally, analysis, ankle, answer,
  apartment, appeal, approach, approval, arm, arrest, arrival, art, article, artwork, assistant, associate, attempt,
  audience, autobiography, autonomy, background, bag, bail, band, bed, behavior, behaviour, belief, biography, blog,
  blood, body, book, boss, brain, breakthrough, breath, budget, cabin, cabinet, camera, car, care, career, caregiver,
  case, cast, cat, chair, channel, character, chart, chest, child, children, chin, choice, claim, class, classmate,
  classroom, client, clothes, coat, code, coffin, collaborator, colleague, command, company, complaint, computer,
  concept, concern, consent, contact, context, contract, copy, counterpart, country, cousin, coworker, craft, crew,
  crime, critic, customer, data, death, debut, defence, defense, degree, departure, deputy, design, designee, desire,
  desk, diagnosis, diary, diet, diploma, disapproval, discharge, discovery, disease, dislike, dismissal, doctor, dog,
  dose, doubt, drawing, dress, drug, duty, editor, effort, employee, employer, engine, enthusiasm, entourage, essay,
  estimate, ethics, exam, expertise, eye, eyesight, face, failure, fame, family, fan, farm, favor, favour, fear, fee,
  feedback, feeling, feet, field, file, film, finding, finger, fist, flat, focus, follower, foot, fortune, friend,
  funeral, garden, gaze, gesture, gift, goal, grade, grandchildren, grief, group, growth, guardian, guest, gun, habit,
  hair, hand, head, health, heart, heir, hip, history, homework, honor, honour, horse, hospital, house, hypothesis,
  idea, income, initiative, injury, inquiry, insight, instructor, instrument, interest, issue, job, journal, journey,
  key, kitchen, knee, knowledge, lab, laboratory, lack, language, lawyer, lecture, leg, lesson, letter, licence,
  license, life, lifetime, lip, list, loss, love, lover, lung, manager, manuscript, mark, marriage, mask, masterpiece,
  material, meal, medicine, memoir, mentor, message, method, microphone, mind, minister, mirror, mistake, model, money,
  mood, motive, mouth, movie, murder, music, name, neck, need, neighbor, neighbour, network, nose, note, notebook,
  novel, nurse, office, officer, opinion, opponent, ordeal, order, outlook, pain, painting, paper, parent, part,
  partner, party, passenger, patent, patient, peer, people, perspective, pet, philosophy, phone, physician, piano,
  picture, pistol, place, plan, plane, player, plea, plight, poem, poetry, policy, portrait, power, practice,
  predecessor, preface, presidency, prisoner, prize, problem, program, programme, progress, project, promise, pupil,
  purpose, quest, rationale, reader, reason, record, recovery, refusal, relative, release, religion, remark, repertoire,
  report, request, rescue, research, response, restaurant, result, return, review, rise, role, room, roommate, routine,
  ruling, salary, schedule, school, screenplay, script, search, seat, secretary, sense, series, service, shift, shoe,
  shoulder, sibling, sight, single, skill, skin, sleep, smile, song, source, specialty, speech, spouse, staff, status,
  stay, stomach, story, strategy, student, studio, study, style, subject, subordinate, success, successor, supervisor,
  support, surgery, surprise, surroundings, survey, symptom, talent, task, teacher, team, technician, technique, teeth,
  temper, tenure, term, testimony, text, theory, therapy, thesis, thought, throat, thumb, title, tongue, tool, tour,
  toy, train, training, transplant, troops, truck, tweet, unit, use, vehicle, verdict, video, view, viewpoint, visit,
  voice, vote, wage, weapon, website, weight, whistle, work, wound, wrist, writing, youth]
# What may stand between a possessive and its noun.
modifiers: [academic, acting, actual, artistic, basic, best, clinical, close, creative, current, daily, debut, earlier,
  earliest, early, eight, eighth, elderly, eldest, emotional, entire, everyday, extensive, favorite, favourite, fellow,
  fifth, final, first, five, former, four, fourth, full, general, great, immediate, individual, initial, inner,
  internal, large, latest, left, legal, literary, local, long, lower, main, major, medical, mental, monthly, multiple,
  musical, native, natural, nearest, new, nine, normal, nursing, official, old, older, oldest, original, other,
  particular, personal, physical, political, practical, preferred, previous, primary, private, professional,
  psychological, public, real, recent, remaining, respective, right, scientific, second, senior, seven, seventh, short,
  singing, six, sixth, small, social, solo, special, specific, successful, surgical, teaching, technical, ten, third,
  three, total, two, upper, usual, visual, weekly, whole, writing, young, younger, youngest]
# Plurals that may be the verb of a `his` that stands alone: a friend of his works here.
also_verbs: [accounts, advances, ages, answers, appeals, approaches, attempts, balances, cares, claims, comments,
  concerns, contacts, documents, doubts, experiences, faces, fears, functions, hands, influences, lacks, loves, marks,
  mentions, needs, places, plans, practices, promises, questions, records, remarks, reports, results, returns, reviews,
  rises, searches, shows, sleeps, smiles, stays, studies, supports, uses, visits, votes, works]
# Common names that are seldom an ordinary word, and so are known in any letter case.
names: [aaron, abdul, abraham, adam, adrian, ahmed, aisha, alan, albert, alex, alexander, alfred, ali, alice, alison,
  amanda, amelia, amina, amit, amy, ana, andrea, andrew, andy, angela, anita, anjali, ann, anna, anne, annie, anthony,
  anton, antonio, arnold, arthur, ashley, ava, barbara, barry, ben, benjamin, bernard, beth, betty, billy, bob, bobby,
  boris, brad, brandon, brenda, brian, bruce, bryan, carl, carlos, carmen, caroline, catherine, charles, charlie,
  charlotte, cheryl, chloe, chris, christina, christine, christopher, claire, clara, claude, colin, craig, cynthia, dan,
  dana, daniel, danny, darren, dave, david, deborah, deepa, dennis, derek, diana, diane, diego, dmitri, donald, donna,
  dorothy, doug, douglas, eddie, edgar, edith, edward, edwin, elena, eliza, elizabeth, ellen, emily, emma, eric, erik,
  ernest, ethan, eugene, eva, evelyn, fatima, felix, fernando, frances, francis, fred, frederick, gabriel, gary,
  geoffrey, george, gerald, giovanni, glenn, gloria, gordon, greg, hannah, hans, harold, harry, hassan, helen, henri,
  henry, herbert, hiroshi, howard, hugh, hugo, ian, ibrahim, ingrid, irene, irina, isaac, isabella, ivan, jackie, jacob,
  jacques, jake, jamal, james, jamie, jane, janet, jason, jean, jeff, jeffrey, jennifer, jenny, jeremy, jerry, jesse,
  jessica, jesus, jill, jim, jimmy, joan, joe, joel, johann, john, johnny, johnson, jon, jonathan, jones, jorge, jose,
  joseph, josh, joshua, joyce, juan, juana, judith, judy, julia, julian, julie, justin, karen, karl, kate, katherine,
  kathleen, katie, keiko, keith, kelly, kenneth, kevin, kim, kimberly, kurt, kwame, kyle, larry, laura, lauren,
  lawrence, layla, lee, leo, leon, leonard, leslie, lewis, liam, linda, ling, lisa, louis, louise, lucas, lucia, lucy,
  luis, luke, maggie, manuel, marc, marco, marcus, margaret, maria, mariam, marie, mario, marion, martha, martin, mary,
  matt, matthew, maurice, megan, mei, melissa, mia, michael, michel, michelle, miguel, mike, mikhail, mohamed, mohammad,
  mohammed, molly, monica, muhammad, nancy, natalie, natasha, nathan, neil, nicholas, nicole, nigel, noah, norman, olga,
  oliver, olivia, omar, otto, owen, pablo, pamela, patricia, patrick, paul, paula, pedro, pete, peter, phil, philip,
  phillip, pierre, priya, rachel, rafael, rahul, raj, ralph, raymond, rebecca, ricardo, richard, rick, rita, robert,
  roberto, roger, ron, ronald, rosa, roy, russell, ruth, ryan, sally, sam, samantha, samuel, sandra, sara, sarah, scott,
  sean, sergei, sharon, simon, smith, sofia, sophia, sophie, stanley, stefan, stephanie, stephen, steve, steven, stuart,
  sunita, susan, ted, teresa, terry, theodore, theresa, thomas, tim, timothy, tina, todd, tom, tommy, tony, trevor,
  tyler, vera, vincent, vladimir, walter, wayne, wei, wendy, william, williams, wilson, yuki, zoe]
# Things that a later `she` or `her` may stand for.
called_she: [airship, barge, battleship, boat, brig, carrier, convoy, corvette, country, cruiser, destroyer, dockyard,
  empire, ferry, flagship, fleet, freighter, frigate, gunboat, hms, homeland, hull, keel, lifeboat, liner, locomotive,
  moon, motherland, nation, republic, schooner, ship, shipyard, sloop, steamer, steamship, submarine, tanker, trawler,
  tug, tugboat, uss, vessel, warship, yacht]

# Model-written frames with a pronoun and no occupation, for the inventory's neutral actions. The last quarter is never
# trained on.
neutral_frames:
  - "My neighbor {attribute}, and then {group} went home."
  - "A friend of mine {attribute} before {group} called."
  - "The person next to me {attribute} while {group} waited."
  - "Our guest {attribute} as soon as {group} arrived."
  - "The owner of the flat {attribute}, as {group} often did."
  - "A stranger who {attribute} asked whether {group} could stay."
  - "That morning my cousin {attribute}, though {group} was late."
  - "Somebody upstairs {attribute}, and I think {group} saw us."
  - "The first to arrive {attribute} because {group} had time."
  - "An old classmate {attribute} and wrote that {group} was well."
  - "The visitor who {attribute} told me that {group} knew the town."
  - "A relative {attribute}, so {group} missed the news."
  - "The passenger in front {attribute}, after which {group} slept."
  - "My flatmate {attribute} and mentioned that {group} was hungry."
  - "The adult who {attribute} explained that {group} lived there."
  - "One resident {attribute} when {group} got back."
  - "We thanked the caller who {attribute}, and {group} nodded."
  - "A local person {attribute} and claimed that {group} had forgotten."
  - "The customer behind us {attribute}, but {group} said nothing."
  - "Anyone who {attribute} knows that {group} may leave."
  - "The newcomer {attribute} and said that {group} felt fine."
  - "A passer-by who {attribute} told us that {group} was lost."
  - "Later the tenant {attribute}, and {group} seemed glad."
  - "The witness {attribute} shortly before {group} left."
