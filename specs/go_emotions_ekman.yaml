# yaml-language-server: $schema=../generated/policy.schema.json
extends: go_emotions
about: Reddit comments, with their emotions grouped after Ekman.
mode: agree
map:
  anger: [anger, annoyance, disapproval]
  disgust: [disgust]
  fear: [fear, nervousness]
  joy: [joy, amusement, approval, excitement, gratitude, love, optimism, relief, pride, admiration,
        desire, caring]
  sadness: [sadness, disappointment, embarrassment, grief, remorse]
  surprise: [surprise, realization, confusion, curiosity]
prune: null
enum: [anger, disgust, fear, joy, sadness, surprise, neutral]
notes:
  - Google publishes an Ekman grouping with GoEmotions. That grouping leaves neutral out.
