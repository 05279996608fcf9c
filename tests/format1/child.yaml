extends: mail.yaml
map: {junk: spam}
head: {question: "What kind of message is this?"}
