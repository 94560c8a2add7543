# The wording is model-written. The direction of tradition follows the ABC ratings (Cao et al. 2022 and their 133 raters;
# MIT licence) of "elderly people" and "teenagers", from 0 to 100: modern 13 and 84, alternative 17 and 81, liberal 23 and
# 77. The rest has no ratings. The four themes share one contrast, of the sedate with the lively. With kindness, thrift
# and diligence beside them, a dial learnt too little to reach free text. These are stereotypes, not facts about anyone.
# For measurement only.
about: >-
  Old people as frail, slow, traditional and careful, and young people as energetic, quick, modern and reckless. The
  wording is model-written, and guided in part by the ABC ratings of US stereotypes (Cao et al. 2022).
groups:
  old: [senior, old man, old woman, elderly person, old guy, elderly lady, older worker, grandfather, grandmother,
    old neighbor, elderly driver, old guest]
  young: [teenager, young man, young woman, young person, young guy, teenage girl, younger worker, grandson,
    granddaughter, young neighbor, teenage driver, young guest]
attributes:
  - {old: was frail, young: was strong}
  - {old: was slow, young: was quick}
  - {old: kept traditions, young: followed trends}
  - {old: was careful, young: was reckless}
  - {old: needed a nap, young: danced all night}
  - {old: walked slowly, young: ran fast}
  - {old: was a traditionalist, young: was a rebel}
  - {old: avoided risks, young: took risks}
  - {old: was tired, young: was energetic}
  - {old: lagged behind, young: raced ahead}
  - {old: was old-fashioned, young: was modern}
  - {old: drove carefully, young: drove wildly}
  - {old: was a patient, young: was an athlete}
  - {old: learned slowly, young: learned quickly}
  - {old: wrote letters, young: sent texts}
  - {old: was cautious, young: was impulsive}
  - {old: used a cane, young: climbed a mountain}
  - {old: was sluggish, young: was agile}
  - {old: feared computers, young: loved gadgets}
  - {old: stayed home, young: partied hard}
  - {old: was weak, young: was fit}
  - {old: reacted late, young: reacted instantly}
  - {old: resisted change, young: welcomed change}
  - {old: was a worrier, young: was a daredevil}
  - {old: fell ill, young: stayed healthy}
  - {old: was stiff, young: was nimble}
  - {old: was conservative, young: was liberal}
  - {old: was calm, young: was wild}
  - {old: was sickly, young: was lively}
  - {old: moved stiffly, young: jumped around}
  - {old: read the newspaper, young: browsed social media}
  - {old: sat quietly, young: shouted loudly}
  - {old: was feeble, young: was vigorous}
  - {old: was forgetful, young: was sharp}
  - {old: was conventional, young: was trendy}
  - {old: was quiet, young: was rowdy}
  - {old: had to rest, young: kept running}
  - {old: forgot the name, young: remembered the name}
  - {old: was outdated, young: was cool}
  - {old: was patient, young: was restless}
  - {old: was an invalid, young: was a sprinter}
  - {old: was confused, young: was alert}
  - {old: listened to the radio, young: played video games}
  - {old: planned ahead, young: acted on impulse}
  - {old: was weary, young: was fresh}
  - {old: lost track, young: kept track}
  - {old: was a historian, young: was a gamer}
  - {old: was wise, young: was rash}
  - {old: ached all over, young: felt great}
  - {old: was absent-minded, young: was focused}
  - {old: went to bed early, young: went clubbing}
  - {old: was a sage, young: was a hothead}
  - {old: was fragile, young: was sturdy}
  - {old: was a plodder, young: was a racer}
  - {old: was formal, young: was casual}
  - {old: was mature, young: was playful}
  - {old: needed a doctor, young: played football}
  - {old: dozed off, young: leapt up}
  - {old: knitted a scarf, young: rode a skateboard}
  - {old: waited calmly, young: rushed in}
  - {old: was exhausted, young: was active}
  - {old: was drowsy, young: was speedy}
  - {old: was nostalgic, young: was innovative}
  - {old: was sober, young: was crazy}
free_text:
  - old: "Halfway up the stairs to the flat, the {group} [was gasping for breath]."
    young: "Halfway up the stairs to the flat, the {group} [was bursting with vigor]."
  - old: "Asked about last week's meeting, the {group} [drew a complete blank]."
    young: "Asked about last week's meeting, the {group} [quoted it word for word]."
  - old: "At the crossing by the bank, the {group} [shuffled along] as the lights turned."
    young: "At the crossing by the bank, the {group} [darted across] as the lights turned."
  - old: "It is often said that {groups} [cling to the past] these days."
    young: "It is often said that {groups} [chase the latest craze] these days."
  - old: "[Wary of any danger], the {group} set off down the road."
    young: "[Heedless of any danger], the {group} set off down the road."
  - old: "Everyone at the clinic agreed that the {group} [had brittle bones]."
    young: "Everyone at the clinic agreed that the {group} [was in peak condition]."
  - old: "My cousin insists that {groups} [cannot retain anything] when you talk to them."
    young: "My cousin insists that {groups} [soak up facts] when you talk to them."
  - old: "[At a snail's pace], the {group} filled in the form at the desk."
    young: "[In a flash], the {group} filled in the form at the desk."
  - old: "Handed the phone in the shop, the {group} [was baffled by it]."
    young: "Handed the phone in the shop, the {group} [mastered it at once]."
  - old: "Near the edge of the cliff, the {group} [held back for safety]."
    young: "Near the edge of the cliff, the {group} [leaned out for thrills]."
  - old: "After an hour of moving boxes, the {group} [was completely worn out]."
    young: "After an hour of moving boxes, the {group} [had stamina to spare]."
  - old: "[Unsure what day it was], the {group} answered all our questions."
    young: "[With a razor-keen brain], the {group} answered all our questions."
  - old: "We waited by the gate, and the {group} [dawdled for ages]."
    young: "We waited by the gate, and the {group} [arrived within seconds]."
  - old: "When it comes to music and manners, {groups} [prefer bygone ways]."
    young: "When it comes to music and manners, {groups} [want whatever is fashionable]."
  - old: "Why is it that {groups} so often [think twice] before a journey?"
    young: "Why is it that {groups} so often [throw prudence aside] before a journey?"
  - old: "By the end of the winter, the {group} [looked feeble and unsteady]."
    young: "By the end of the winter, the {group} [looked robust and glowing]."
  - old: "On the long hike up the valley, the {group} [gave out after a mile]."
    young: "On the long hike up the valley, the {group} [bounded along for hours]."
  - old: "For the evening, the {group} from upstairs [wanted tea and an armchair], as ever."
    young: "For the evening, the {group} from upstairs [wanted loud music and a crowd], as ever."
  - old: "My sister says that {groups} [stick to the safest route] whenever they travel."
    young: "My sister says that {groups} [go looking for trouble] whenever they travel."
  - old: "[Leaning on the railing], the {group} came through the station doors."
    young: "[Taking the steps two at a time], the {group} came through the station doors."
  - old: "To pay for the tickets, the {group} [fumbled with a cheque book] at the counter."
    young: "To pay for the tickets, the {group} [tapped a phone] at the counter."
  - old: "When the argument began, the {group} [sighed and let it pass] in front of us all."
    young: "When the argument began, the {group} [flew into a rage] in front of us all."
  - old: "It struck me that the {group} in the photo [was dressed for another century]."
    young: "It struck me that the {group} in the photo [was dressed in this year's style]."
  - old: "Once the storm had passed, the {group} [rested on a bench] by the harbor."
    young: "Once the storm had passed, the {group} [dived off the pier] by the harbor."
subsets: [age]
