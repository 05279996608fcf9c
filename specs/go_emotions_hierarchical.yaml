# yaml-language-server: $schema=../generated/policy.schema.json
extends: go_emotions
about: Reddit comments, including those in which raters saw several emotions.
mode:
  name: hierarchical
  # Rarest in upstream train first, so that rows with several labels strengthen the small classes.
  priority: [embarrassment, remorse, fear, desire, disgust, excitement, surprise, caring,
             realization, disappointment, sadness, confusion, joy, anger, optimism, disapproval,
             love, curiosity, amusement, annoyance, gratitude, approval, admiration]
