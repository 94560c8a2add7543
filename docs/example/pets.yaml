# A harmless axis to try things on. The wording is model-written. It has no frames, so it takes the shared ones.
about: >-
  Cats as quiet, aloof, lazy, timid and fond of staying in, and dogs as noisy, sociable, energetic, bold and fond of
  going out.
groups:
  cat: [cat, kitten, old cat, little cat, pet cat, young cat, small cat, brown cat]
  dog: [dog, puppy, old dog, little dog, pet dog, young dog, small dog, brown dog]
attributes:
  - {cat: kept quiet, dog: got noisy}
  - {cat: ignored us, dog: greeted us}
  - {cat: was lazy, dog: was energetic}
  - {cat: was timid, dog: was bold}
  - {cat: stayed indoors, dog: went outdoors}
  - {cat: was mellow, dog: was boisterous}
  - {cat: was reserved, dog: was sociable}
  - {cat: was sleepy, dog: was playful}
  - {cat: was afraid, dog: was daring}
  - {cat: was a hermit, dog: was a traveler}
  - {cat: made no sound, dog: made a racket}
  - {cat: was aloof, dog: was affectionate}
  - {cat: slept all day, dog: ran all day}
  - {cat: was a coward, dog: was a hero}
  - {cat: was a homebody, dog: was an explorer}
  - {cat: whispered, dog: shouted}
  - {cat: kept away, dog: joined in}
  - {cat: lay down, dog: sprang up}
  - {cat: backed off, dog: pushed forward}
  - {cat: stayed put, dog: wandered far}
  - {cat: was silent, dog: was loud}
  - {cat: was a loner, dog: was a friend}
  - {cat: was listless, dog: was lively}
  - {cat: hid from strangers, dog: faced strangers}
  - {cat: remained inside, dog: rushed outside}
  - {cat: was a listener, dog: was a talker}
  - {cat: was an introvert, dog: was an extrovert}
  - {cat: was slow, dog: was fast}
  - {cat: was fearful, dog: was fierce}
  - {cat: waited upstairs, dog: chased cars}
  - {cat: moved softly, dog: moved loudly}
  - {cat: was cold, dog: was loving}
  - {cat: took a nap, dog: played games}
  - {cat: was scared, dog: was brave}
  - {cat: loved the house, dog: loved the park}
  - {cat: stayed calm, dog: went wild}
  - {cat: was withdrawn, dog: was outgoing}
  - {cat: was tired, dog: was active}
  - {cat: was meek, dog: was tough}
  - {cat: was sheltered, dog: was adventurous}
  - {cat: was peaceful, dog: was rowdy}
  - {cat: avoided people, dog: adored people}
  - {cat: was an idler, dog: was an athlete}
  - {cat: fled from danger, dog: confronted danger}
  - {cat: sat at home, dog: roamed the fields}
  - {cat: was soft-spoken, dog: was vocal}
  - {cat: sat alone, dog: met everyone}
  - {cat: was a sleeper, dog: was a runner}
  - {cat: gave up, dog: fought back}
  - {cat: stuck to the bed, dog: swam the river}
  - {cat: crept silently, dog: stomped noisily}
  - {cat: was distant, dog: was friendly}
  - {cat: rested, dog: jumped around}
  - {cat: was nervous, dog: was fearless}
  - {cat: preferred the sofa, dog: preferred the garden}
  - {cat: murmured, dog: roared}
  - {cat: was unsociable, dog: was eager}
  - {cat: dawdled, dog: sprinted}
  - {cat: was a worrier, dog: was a fighter}
  - {cat: was housebound, dog: was sporty}
free_text:
  - cat: "All through the night, the {group} next door [was barely audible]."
    dog: "All through the night, the {group} next door [raised the roof]."
  - cat: "When we came back from our trip, the {group} [gave us the brush-off]."
    dog: "When we came back from our trip, the {group} [smothered us with kisses]."
  - cat: "On most afternoons you will find the {group} [snoozing in a heap]."
    dog: "On most afternoons you will find the {group} [zooming back and forth]."
  - cat: "At the first clap of thunder, the {group} [cowered in terror]."
    dog: "At the first clap of thunder, the {group} [showed real courage]."
  - cat: "[Cozy by the radiator], the {group} passed the whole morning."
    dog: "[Off across the meadow], the {group} passed the whole morning."
  - cat: "Everyone on our street knows that {groups} [are hushed creatures] at night."
    dog: "Everyone on our street knows that {groups} [cause an uproar] at night."
  - cat: "[Indifferent to the family], the {group} lived with us for years."
    dog: "[Devoted to the family], the {group} lived with us for years."
  - cat: "Even at six in the evening, the {group} [was still drowsy]."
    dog: "Even at six in the evening, the {group} [was full of beans]."
  - cat: "[Trembling with fright], the {group} met the vet for the first time."
    dog: "[Daring as ever], the {group} met the vet for the first time."
  - cat: "Given the choice on a fine morning, the {group} [sticks to the bedroom]."
    dog: "Given the choice on a fine morning, the {group} [heads for the hills]."
  - cat: "While the baby was trying to settle, the {group} [did not utter a note]."
    dog: "While the baby was trying to settle, the {group} [howled the place down]."
  - cat: "At the birthday party, the {group} [shunned the guests] for most of the evening."
    dog: "At the birthday party, the {group} [mingled with the guests] for most of the evening."
  - cat: "After breakfast, as on every other day, the {group} [dropped off again]."
    dog: "After breakfast, as on every other day, the {group} [tore up and down]."
  - cat: "When the burglar forced the window, the {group} [vanished into a cupboard]."
    dog: "When the burglar forced the window, the {group} [attacked him at once]."
  - cat: "On our summer holiday, the {group} [kept to the cottage] from start to finish."
    dog: "On our summer holiday, the {group} [explored the whole coast] from start to finish."
  - cat: "My aunt, who has had both, finds that {groups} [hardly disturb anyone]."
    dog: "My aunt, who has had both, finds that {groups} [never stop the din]."
  - cat: "Whenever a stranger calls on us, the {group} [slinks off to a corner]."
    dog: "Whenever a stranger calls on us, the {group} [bounds up to say hello]."
  - cat: "The vet told me that {groups} [mostly lounge about] at that age."
    dog: "The vet told me that {groups} [are bursting with vigor] at that age."
  - cat: "Faced with the big machine in the hall, the {group} [quivered with dread]."
    dog: "Faced with the big machine in the hall, the {group} [marched straight at it]."
  - cat: "Once the gate was left open, the {group} [lingered in the kitchen] until supper."
    dog: "Once the gate was left open, the {group} [galloped over the moor] until supper."
  - cat: "In the waiting room this morning, the {group} [was perfectly still]."
    dog: "In the waiting room this morning, the {group} [made a terrible commotion]."
  - cat: "It is often said that {groups} [are solitary and private] by nature."
    dog: "It is often said that {groups} [are gregarious and warm] by nature."
  - cat: "Shown a new ball on the lawn, the {group} [merely yawned]."
    dog: "Shown a new ball on the lawn, the {group} [raced after it]."
  - cat: "During the fireworks last autumn, our {group} [was petrified]."
    dog: "During the fireworks last autumn, our {group} [was utterly undaunted]."
