upstream: {files: tags.csv, columns: {id: id, state: text, labels: tags}}
head: {type: set, name: tags, question: "Which tags apply?"}
