upstream: {files: stars.csv, columns: {id: id, state: text, labels: stars}}
head: {type: score, name: stars, question: "How many stars?"}
