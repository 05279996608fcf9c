name: Prodigy spans
required_columns: [answer, _view_id]
state_pattern: text
question_pattern: (spans)
required_path: "$[?@._view_id=='ner_manual' || @._view_id=='spans_manual']"
source:
  columns: {state: text, labels: spans}
  where: {answer: accept}
head: {type: entities}
