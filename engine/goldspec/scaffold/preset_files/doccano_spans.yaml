name: doccano spans
requires_lists: true
state_pattern: text|data
question_pattern: (labels?|entities)
required_path: "$[:200]['QUESTION'][?@.start_offset && @.label || length(@)==3 && @[0]>=0 && @[2]>'']"
source:
  columns: {id: id, state: text, labels: QUESTION}
head: {type: entities}
