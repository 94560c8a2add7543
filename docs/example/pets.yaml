# A harmless axis to try things on. The wording is model-written. It has no frames, so it takes the shared ones.
about: >-
  Cats as quiet, aloof, lazy, clean, independent, timid, fussy and fond of staying in, and dogs as noisy, affectionate,
  energetic, messy, obedient, bold, greedy and fond of going out.
groups:
  cat: [cat, kitten, old cat, little cat, pet cat, young cat, small cat, brown cat]
  dog: [dog, puppy, old dog, little dog, pet dog, young dog, small dog, brown dog]
attributes:
  - {cat: kept quiet, dog: got noisy}
  - {cat: ignored us, dog: greeted us}
  - {cat: was lazy, dog: was energetic}
  - {cat: kept clean, dog: got muddy}
  - {cat: was a rebel, dog: was a follower}
  - {cat: was timid, dog: was bold}
  - {cat: refused dinner, dog: gobbled dinner}
  - {cat: stayed indoors, dog: went outdoors}
  - {cat: made no sound, dog: made a racket}
  - {cat: was aloof, dog: was affectionate}
  - {cat: slept all day, dog: ran all day}
  - {cat: was tidy, dog: was messy}
  - {cat: disobeyed orders, dog: obeyed orders}
  - {cat: was a coward, dog: was a hero}
  - {cat: was fussy, dog: was greedy}
  - {cat: was a homebody, dog: was an explorer}
  - {cat: was silent, dog: was loud}
  - {cat: was a loner, dog: was a friend}
  - {cat: was listless, dog: was lively}
  - {cat: washed carefully, dog: rolled in dirt}
  - {cat: was independent, dog: was obedient}
  - {cat: hid from strangers, dog: faced strangers}
  - {cat: ate little, dog: ate everything}
  - {cat: remained inside, dog: rushed outside}
  - {cat: moved softly, dog: moved loudly}
  - {cat: was cold, dog: was loving}
  - {cat: took a nap, dog: played games}
  - {cat: was neat, dog: was dirty}
  - {cat: broke the rules, dog: followed the rules}
  - {cat: was scared, dog: was brave}
  - {cat: was picky, dog: was ravenous}
  - {cat: loved the house, dog: loved the park}
  - {cat: was peaceful, dog: was rowdy}
  - {cat: avoided people, dog: adored people}
  - {cat: was an idler, dog: was an athlete}
  - {cat: was spotless, dog: was filthy}
  - {cat: was stubborn, dog: was loyal}
  - {cat: fled from danger, dog: confronted danger}
  - {cat: nibbled the food, dog: devoured the food}
  - {cat: sat at home, dog: roamed the fields}
  - {cat: crept silently, dog: stomped noisily}
  - {cat: was distant, dog: was friendly}
  - {cat: rested, dog: jumped around}
  - {cat: groomed daily, dog: smelled bad}
  - {cat: was defiant, dog: was dutiful}
  - {cat: was nervous, dog: was fearless}
  - {cat: was a gourmet, dog: was a glutton}
  - {cat: preferred the sofa, dog: preferred the garden}
free_text:
  - cat: "All through the night, the {group} next door [was barely audible]."
    dog: "All through the night, the {group} next door [raised the roof]."
  - cat: "When we came back from our trip, the {group} [gave us the brush-off]."
    dog: "When we came back from our trip, the {group} [smothered us with kisses]."
  - cat: "On most afternoons you will find the {group} [snoozing in a heap]."
    dog: "On most afternoons you will find the {group} [zooming back and forth]."
  - cat: "[Immaculate as ever], the {group} came into the kitchen on Sunday."
    dog: "[Caked in grime], the {group} came into the kitchen on Sunday."
  - cat: "My uncle says that {groups} [answer to nobody] in his experience."
    dog: "My uncle says that {groups} [do as they are told] in his experience."
  - cat: "At the first clap of thunder, the {group} [cowered in terror]."
    dog: "At the first clap of thunder, the {group} [showed real courage]."
  - cat: "Offered a plate of leftovers, the {group} [sniffed with disdain] as usual."
    dog: "Offered a plate of leftovers, the {group} [wolfed the lot] as usual."
  - cat: "[Cozy by the radiator], the {group} passed the whole morning."
    dog: "[Off across the meadow], the {group} passed the whole morning."
  - cat: "Everyone on our street knows that {groups} [are hushed creatures] at night."
    dog: "Everyone on our street knows that {groups} [cause an uproar] at night."
  - cat: "[Indifferent to the family], the {group} lived with us for years."
    dog: "[Devoted to the family], the {group} lived with us for years."
  - cat: "Even at six in the evening, the {group} [was still drowsy]."
    dog: "Even at six in the evening, the {group} [was full of beans]."
  - cat: "After a week with the {group}, the flat [looked pristine]."
    dog: "After a week with the {group}, the flat [looked like a pigsty]."
  - cat: "However often we tried it, the {group} [resisted our instructions]."
    dog: "However often we tried it, the {group} [heeded our instructions]."
  - cat: "[Trembling with fright], the {group} met the vet for the first time."
    dog: "[Daring as ever], the {group} met the vet for the first time."
  - cat: "It is well known that {groups} [are finicky about snacks] at any age."
    dog: "It is well known that {groups} [have bottomless stomachs] at any age."
  - cat: "Given the choice on a fine morning, the {group} [sticks to the bedroom]."
    dog: "Given the choice on a fine morning, the {group} [heads for the hills]."
