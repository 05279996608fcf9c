upstream:
  files: quiz.jsonl
  columns: {id: id, state: [question], options: choices, labels: answer}
head: {name: answer, question: "Which option is right?"}
