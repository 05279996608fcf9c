name: CrowdFlower aggregate report
required_columns: [_unit_id]
state_pattern: '(?!_|.*(:confidence|_gold|_gold_reason)$).+'
question_pattern: '(.+):confidence'
source:
  columns: {id: _unit_id, state: text, labels: QUESTION}
head: {}
