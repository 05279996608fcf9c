"""Equivalent scripts that use crowd-kit, datasketch and cleanlab."""

import re
import sys

import pandas as pd


def run_votes():
    from crowdkit.aggregation import DawidSkene

    DawidSkene().fit_predict(pd.read_csv("votes.csv")).to_csv("gold.csv")


def run_near_leaks(directory):
    from datasketch import MinHash, MinHashLSH

    def get_shingles(text):
        words = re.sub(r"[\W_]+", " ", text.lower()).strip()
        return {words[index : index + 5].encode() for index in range(max(len(words) - 4, 1))}

    train, test = (pd.read_parquet(f"{directory}/{split}.parquet") for split in ("train", "test"))
    train_sets, test_sets = list(map(get_shingles, train["text"])), list(map(get_shingles, test["text"]))
    lsh = MinHashLSH(threshold=0.8, num_perm=128)
    for index, sketch in enumerate(MinHash.generator(test_sets, num_perm=128)):
        lsh.insert(index, sketch)
    is_kept = [
        not any(
            len(shingles & test_sets[index]) >= 0.8 * len(shingles | test_sets[index])
            for index in lsh.query(sketch)
        )
        for shingles, sketch in zip(train_sets, MinHash.generator(train_sets, num_perm=128), strict=True)
    ]
    train[is_kept].to_json("train.jsonl", orient="records", lines=True)


def run_review(file):
    from cleanlab.rank import get_label_quality_scores
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    rows = pd.read_csv(file)
    labels = rows["category"].factorize(sort=True)[0]
    features = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(rows["text"])
    probabilities = cross_val_predict(LogisticRegression(), features, labels, method="predict_proba")
    print(get_label_quality_scores(labels, probabilities).argsort()[:100])


if __name__ == "__main__":
    globals()[f"run_{sys.argv[1]}"](*sys.argv[2:])
