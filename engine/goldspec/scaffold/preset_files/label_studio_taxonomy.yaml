name: Label Studio taxonomy
required_columns: [data, annotations]
state_pattern: 'data\..+'
question_path: "$[*].annotations[*].result[?@.type=='taxonomy' && !@.value.start].from_name"
answer_path: "$.annotations[?@.was_cancelled!=true].result[?@.from_name=='QUESTION'].value.taxonomy"
checks:
  - rule: distinct_leaves
    path: "$[*].annotations[?@.was_cancelled!=true].result[?@.from_name=='QUESTION'].value.taxonomy[*]"
    error: has equally named leaves under different parents, which would become one label. Rename them.
source:
  columns:
    id: id
    state: data.text
    labels: "$.annotations[?@.was_cancelled!=true].result[?@.from_name=='QUESTION'].value.taxonomy[*][-1]"
head: {mode: majority}
