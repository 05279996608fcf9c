name: MTurk batch
required_columns: [HITId, WorkerId]
state_pattern: 'Input\..+'
question_pattern: 'Answer\.(.+)'
source:
  columns: {id: HITId, state: Input.text, labels: Answer.QUESTION, rater: WorkerId}
  where: {AssignmentStatus: [Approved, Submitted]}
  ragged: true
head: {mode: majority}
