# yaml-language-server: $schema=../generated/policy.schema.json
extends: go_emotions
about: Reddit comments, with neutrality and emotion asked as separate questions.
prune: null
enum: null
head: null
heads:
  is_neutral:
    type: noul
    question: "Is the message emotionally neutral?"
    mode: agree
    map: {emotional: "*", neutral: [neutral]}
    positive: neutral
  emotion:
    type: choice
    question: "Which one emotion does the message express?"
    prune:
      neutral: A separate question covers it.
      grief: &rare >-
        Among the four rarest labels in GoEmotions' train split. A merge into another label would give a
        row a gold that no rater chose.
      nervousness: *rare
      pride: *rare
      relief: *rare
    enum: [admiration, amusement, anger, annoyance, approval, caring, confusion, curiosity, desire,
           disappointment, disapproval, disgust, embarrassment, excitement, fear, gratitude, joy, love,
           optimism, realization, remorse, sadness, surprise]
