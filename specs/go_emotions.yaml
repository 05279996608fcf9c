# yaml-language-server: $schema=../generated/policy.schema.json
about: Reddit comments, labelled by crowd raters with the emotions that they express.
upstream:
  hub: google-research-datasets/go_emotions
  config: simplified
  revision: add492243ff905527e67aeb8b80c082af02207c3
  license: Apache-2.0
  citation: "Demszky et al. 2020, GoEmotions: A Dataset of Fine-Grained Emotions. Labelled by crowd raters."
  columns: {id: id, state: text, labels: labels}
  header: [text, labels, id]  # for Google's own TSV files, which have none
  names: [admiration, amusement, anger, annoyance, approval, caring, confusion, curiosity, desire,
          disappointment, disapproval, disgust, embarrassment, excitement, fear, gratitude, grief,
          joy, love, nervousness, optimism, pride, realization, relief, remorse, sadness, surprise,
          neutral]
neutral: {label: neutral, colabel: remove}  # neutral is one of the answers, not a head of its own
mode: strict
prune:
  grief: &rare >-
    Among the four rarest labels in GoEmotions' train split. A merge into another label would give a
    row a gold that no rater chose.
  nervousness: *rare
  pride: *rare
  relief: *rare
enum: [admiration, amusement, anger, annoyance, approval, caring, confusion, curiosity, desire,
       disappointment, disapproval, disgust, embarrassment, excitement, fear, gratitude, joy, love,
       optimism, realization, remorse, sadness, surprise, neutral]
unknown: drop
leaks: keep  # the published splits stay whole
head: {type: choice, name: emotion, question: "Which one emotion does the message express?"}
claims:
  - {claim: Emotion intensity or any ordinal score, allowed: false, note: The labels carry no degree.}
