# yaml-language-server: $schema=../generated/policy.schema.json
about: A small model-written, model-labelled crowd export as a meal frame with attributes.
upstream:
  files: samples/crowd/judgments.csv
  license: Apache-2.0
  citation: Model-written and model-labelled for goldspec. The confidences are invented.
  columns:
    id: original_index
    state: text
    labels: frame_name
    confidence: frame_confidence
    spans: locations
    span_confidence: attribute_confidence
confidence: {label: 0.6, span: 0.6}
enum: [other, meal]
head:
  type: noul
  name: meal
  question: Is the sentence about a meal?
  positive: meal
  attributes: [Food, Person]
corpus: {file: samples/crowd/corpus.csv, id: Index, text: text}
exports: [frameit]
