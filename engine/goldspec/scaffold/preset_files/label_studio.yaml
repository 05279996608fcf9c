name: Label Studio choices or ratings
required_columns: [data, annotations]
state_pattern: 'data\..+'
question_path: "$[*].annotations[*].result[?(@.type=='choices' || @.type=='rating') && !@.value.start].from_name"
source:
  columns:
    id: id
    state: data.text
    labels: "$.annotations[?@.was_cancelled!=true].result[?@.from_name=='QUESTION'].value[*]"
head: {mode: majority}
