# yaml-language-server: $schema=../generated/policy.schema.json
extends: go_emotions
about: Reddit comments, with the emotions that raters saw in them.
# As published, so that scores compare with results on the simplified configuration.
neutral: null
mode: all
prune: null
enum: null
head: {type: set, name: emotions, question: "Which emotions does the message express?"}
