name: CrowdFlower full report
required_columns: [_unit_id, _worker_id]
state_pattern: '(?!_|orig_|.*(_gold|_gold_reason)$).+'
question_pattern: '(.+)_gold'
source:
  columns: {id: _unit_id, state: text, labels: QUESTION, rater: _worker_id}
  where: {_tainted: false}
head: {mode: majority}
