name: Prodigy accepted labels
required_columns: [answer]
state_pattern: text
question_pattern: (label)
required_path: "$[?@.answer=='accept' && !@.accept]"
ambiguity: |-
  the gold could be each accepted label, or whether a label was accepted. Choose:
    --labels label
    --labels answer --state text --state label
source:
  columns: {state: text, labels: label}
  where: {answer: accept}
head: {}
