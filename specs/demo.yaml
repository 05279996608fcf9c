# yaml-language-server: $schema=../generated/policy.schema.json
extends: go_emotions
about: The go_emotions policy on a small model-written, model-labelled sample that needs no network.
upstream:
  files:
    train: samples/comments/train.tsv
    validation: samples/comments/validation.tsv
    test: samples/comments/test.tsv
  license: Apache-2.0
  citation: Model-written and model-labelled for goldspec.
  columns: {id: id, state: text, labels: labels}
  header: [text, labels, id]
  names: [admiration, amusement, anger, annoyance, approval, caring, confusion, curiosity, desire,
          disappointment, disapproval, disgust, embarrassment, excitement, fear, gratitude, grief,
          joy, love, nervousness, optimism, pride, realization, relief, remorse, sadness, surprise,
          neutral]
notes:
  - The sample shows each rule at work. It is far too small for a score on it to say anything about a model.
