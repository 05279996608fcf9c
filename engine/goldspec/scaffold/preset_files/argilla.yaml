name: Argilla, flattened
state_pattern: '(?!(id|_server_id|status)$|.*\.(responses|suggestion)\b).+'
question_pattern: '(.+)\.responses\.status'
checks:
  - rule: no_match
    path: "$[*]['QUESTION.responses'][*][*]"
    error: has a list in each response. Write a policy with a JSONPath that selects one response.
source:
  columns: {id: id, state: text, labels: QUESTION.responses}
  where: {QUESTION.responses.status: submitted}
head: {mode: majority}
