# yaml-language-server: $schema=../generated/policy.schema.json
about: Tweets and Reddit comments labelled with emotions, after the data recipe of AakashakaAkku/vibe-check-emotion.
upstream:
  - name: twitter
    hub: dair-ai/emotion
    config: split
    revision: cab853a1dbdf4c42c2b3ef2173804746df8825fe
    license: For education and research only
    citation: "Saravia et al. 2018, CARER: Contextualized Affect Representations for Emotion Recognition. Labelled from hashtags."
    columns: {state: text, labels: label}
    header: [text, label]
    names: [sadness, joy, love, anger, fear, surprise]
    splits: {train: [train, validation], test: test}
  - name: reddit
    hub: google-research-datasets/go_emotions
    config: simplified
    revision: add492243ff905527e67aeb8b80c082af02207c3
    license: Apache-2.0
    citation: "Demszky et al. 2020, GoEmotions: A Dataset of Fine-Grained Emotions. Labelled by crowd raters."
    columns: {id: id, state: text, labels: labels}
    header: [text, labels, id]  # for Google's own TSV files, which have none
    names: [admiration, amusement, anger, annoyance, approval, caring, confusion, curiosity, desire,
            disappointment, disapproval, disgust, embarrassment, excitement, fear, gratitude, grief,
            joy, love, nervousness, optimism, pride, realization, relief, remorse, sadness,
            surprise, neutral]
    splits: {train: [train, validation], test: test}
neutral: {label: neutral, colabel: keep}
mode: strict
map:  # reconstructed: these reproduce the figures on the model's card
  sadness: [disappointment, embarrassment, grief, remorse]
  joy: [admiration, amusement, approval, excitement, gratitude, optimism, pride, relief]
  love: [caring, desire]
  anger: [annoyance, disapproval, disgust]
  fear: [nervousness]
  surprise: [realization]
  neutral: [confusion, curiosity]
enum: [sadness, joy, love, anger, fear, surprise, neutral]
leaks: drop  # not in the recipe; it changes only train
cap: {train: 6500}
head: {type: choice, name: emotion, question: "Which one emotion does the message express?"}
claims:
  - {claim: Emotion intensity or any ordinal score, allowed: false, note: The labels carry no degree.}
score:
  keywords:
    sadness: [sad, sorry, miss]
    joy: [happy, thanks, lol]
    love: [love, loved, sweet]
    anger: [hate, angry, stupid]
    fear: [afraid, scared, nervous]
    surprise: [wow, surprised, shocked]
baseline:
  groups: {positive: [joy, love], negative: [sadness, anger, fear], neutral: [neutral, surprise]}
notes:
  - >-
    The model's card states only five label mappings, and says nothing of leaks.
  - Only the Reddit data has a neutral label, so a model can gain by telling the sources apart. Read the score by source too.
