name: Label Studio spans
required_columns: [data, annotations]
state_pattern: 'data\..+'
question_path: "$[*].annotations[*].result[?@.type=='labels'].from_name"
checks:
  - rule: no_match
    path: "$[?count(@.annotations[?@.was_cancelled!=true]) > 1]"
    error: has several annotators' spans for one text, which cannot be merged. Keep one annotation per task.
source:
  # Selecting the whole result keeps a text without entities, whose result is [].
  columns: {id: id, state: data.text, labels: "$.annotations[?@.was_cancelled!=true].result"}
  # This path accepts one match, so a second annotation outside the sample stops the build.
  where: {"$.annotations[?@.was_cancelled!=true].was_cancelled": false}
head: {type: entities}
