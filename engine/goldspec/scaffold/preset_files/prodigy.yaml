name: Prodigy choices
required_columns: [answer, accept]
state_pattern: text
question_pattern: (accept)
answer_path: $.accept
source:
  columns: {state: text, labels: accept}
  where: {answer: accept}
head: {}
