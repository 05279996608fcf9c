about: A few model-written, model-labelled messages.
upstream:
  files: {train: train.csv, test: test.csv}
  columns: {id: id, state: text, labels: label}
head: {type: choice, name: topic, question: "What is it about?"}
