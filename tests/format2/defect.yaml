extends: topic.yaml
map: {other: [billing, delivery]}
enum: [other, bug]
head: {type: noul, name: defect, positive: bug, question: "Is it a defect?"}
