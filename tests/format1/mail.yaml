about: A few model-written, model-labelled messages.
upstream:
  files: {train: train.csv, test: test.csv}
  columns: {state: text, labels: label}
head: {type: noul, name: spam, question: "Is this spam?"}
