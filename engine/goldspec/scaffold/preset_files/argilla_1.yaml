name: Argilla 1
required_columns: [annotation_agent, multi_label, status]
state_pattern: 'text|inputs\..+'
question_pattern: (annotation)
answer_path: $.annotation
source:
  columns: {state: text, labels: annotation}
  where: {status: Validated}
head: {}
