name: Argilla, nested
required_columns: [fields, responses]
state_pattern: 'fields\..+'
question_pattern: 'responses\.(.+)'
checks:
  - rule: no_match
    path: "$[?@.status!='completed'].responses['QUESTION'][*]"
    error: &drafts >-
      may include drafts, since Argilla's nested export has no status per response.
      Export with dataset.records.to_list(flatten=True) or to_datasets().
  # A record is completed at a fixed number of submissions, so a further response may be a draft.
  - {rule: equal_lengths, path: "$[*].responses['QUESTION']", error: *drafts}
source:
  columns: {id: id, state: fields.text, labels: "$.responses['QUESTION'][*].value"}
head: {mode: majority}
