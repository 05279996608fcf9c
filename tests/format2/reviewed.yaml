extends: topic.yaml
corrections: review.xlsx
