"""Exact match and token F1 in plain Python, by the steps of the SQuAD 1.1 evaluation script.

python peer_squad.py QUESTIONS.jsonl PREDICTIONS.jsonl
"""

import json
import re
import string
import sys
from collections import Counter


def normalize_answer(text):
    punctuation = set(string.punctuation)
    text = "".join(character for character in text.lower() if character not in punctuation)
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", text).split())


def compute_f1(prediction, gold):
    predicted_tokens, gold_tokens = normalize_answer(prediction).split(), normalize_answer(gold).split()
    overlap = sum((Counter(predicted_tokens) & Counter(gold_tokens)).values())
    return overlap and 2 * overlap / (len(predicted_tokens) + len(gold_tokens))


def main(questions_path, predictions_path):
    with open(predictions_path) as lines:  # noqa: PTH123
        predictions = {row["id"]: row["prediction"] for row in map(json.loads, lines)}
    exact_match = token_f1 = 0
    with open(questions_path) as lines:  # noqa: PTH123
        for row in map(json.loads, lines):
            prediction = predictions[row["id"]]
            exact_match += max(
                normalize_answer(prediction) == normalize_answer(gold) for gold in row["answers"]
            )
            token_f1 += max(compute_f1(prediction, gold) for gold in row["answers"])
    print(
        json.dumps({"exact_match": exact_match / len(predictions), "token_f1": token_f1 / len(predictions)})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
