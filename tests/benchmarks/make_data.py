"""Write the benchmarks' inputs into the working directory.

python make_data.py repeated TRAIN.parquet COPIES TEXT_REPEATS FILE... GoEmotions, with distinct ids and texts
python make_data.py synthetic ROWS                                     random tables in every format
python make_data.py runs COUNT                                         predictions for the synthetic test set
python make_data.py tickets ROWS                                       three label columns and a split column
python make_data.py short_answers|numbers ROWS                         questions and their predictions
python make_data.py votes VOTES                                        10 per item, from 500 raters
python make_data.py texts varied|template|similar ROWS DIRECTORY       train and test, with near leaks
"""

import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq


def write_repeated(train, copies, text_repeats, *files):
    rows = pl.read_parquet(train).with_columns(pl.concat_str(["text"] * int(text_repeats), separator=" "))
    parts = [
        rows.lazy().with_columns(pl.col("text") + f" {copy}", pl.col("id") + f"-{copy}")
        for copy in range(int(copies))
    ]
    for path in map(Path, files):
        path.parent.mkdir(exist_ok=True)
        if path.suffix == ".parquet":
            # PyArrow's defaults: row groups of a million rows, which a reader cannot buffer entirely.
            with pq.ParquetWriter(path, rows.to_arrow().schema) as writer:
                for start in range(0, len(parts), 25):
                    writer.write_table(pl.concat(parts[start : start + 25]).collect().to_arrow())
        elif path.suffix == ".jsonl":
            pl.concat(parts).sink_ndjson(path)
        else:
            flat = pl.concat(parts).with_columns(pl.col("labels").cast(pl.List(pl.String)).list.join(","))
            flat.sink_csv(path, separator="\t" if path.suffix == ".tsv" else ",")


def write_synthetic(rows):
    rows, random = int(rows), np.random.RandomState(0)

    def sample_column(choices):
        return pl.Series(choices).gather(random.randint(len(choices), size=rows))

    def make_texts(letters, separator):
        vocabulary = ["".join(random.choice(list(letters), random.randint(2, 9))) for _ in range(5000)]
        return pl.concat_str([sample_column(vocabulary) for _ in range(12)], separator=separator)

    labels, many = list("abcdefg"), [f"class {number}" for number in range(1000)]
    table = pl.select(
        id=pl.format("r{}", pl.int_range(rows)),
        text="lunch " + make_texts("etaoinshrdlu", " "),
        other=pl.when(sample_column([True, False]))
        .then(make_texts("абвгдЕЖзий", " "))
        .otherwise(make_texts("天地玄黄宇宙洪荒", "，")),
        label=sample_column(labels),
        votes=pl.concat_str([sample_column(labels) for _ in range(3)], separator=","),
        many=pl.concat_str(
            sample_column(many), sample_column([*many, *[None] * 3000]), separator=",", ignore_nulls=True
        ),
        letter=sample_column(list("ABC")),
        value=random.rand(rows),
        spans=sample_column(["", "lunch:1:Food", "lunch:1:Food\n :6:Gap"]),
    )
    train_count = rows * 4 // 5
    table[:train_count].write_parquet("train.parquet")
    table[train_count:].write_parquet("test.parquet")
    table[train_count:].select("id", label="votes").with_columns(pl.col("label").str.head(1)).write_csv(
        "answers.csv"
    )
    table[train_count:].select("id", label=pl.col("many").str.extract("([^,]+)$")).write_csv("many.csv")
    table[train_count:].select("id", "label", attributes=pl.struct(Food=pl.lit(["lun"]))).write_ndjson(
        "spans.jsonl"
    )
    table.select("id", "text", "label").write_csv("rows.csv")
    table.select("id", "text", "label").write_json("rows.json")
    table.select("id", "text", "label").head(200_000).write_excel("rows.xlsx")
    votes = table[: rows // 3].select("id", "text", pl.col("votes").str.split(",")).explode("votes")
    votes.with_columns(rater=random.randint(500, size=votes.height)).write_parquet("votes.parquet")
    table.gather_every(100).select("id", decision=pl.lit("a")).write_csv("decisions.csv")
    table.head(100_000).write_parquet("first.parquet")
    write_other_formats(table)


def write_other_formats(table):
    """Write `table` in the formats that need extra policy keys. Requires rows.csv."""
    csv_options = {"include_header": False, "quote_style": "never"}
    table.select("id", "label", "text").write_csv("lines.txt", separator=" ", **csv_options)
    for column in ("id", "text", "label"):
        table.select(column).write_csv(f"{column}.txt", **csv_options)
    with zipfile.ZipFile("rows.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write("rows.csv")
    with tarfile.open("rows.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add("rows.csv")
    for name, text, label in table.select("id", "text", "label").head(50_000).iter_rows():
        Path("texts", label).mkdir(parents=True, exist_ok=True)
        Path("texts", label, f"{name}.txt").write_text(text)


def write_tickets(row_count):
    row_count, random = int(row_count), np.random.RandomState(0)
    words = ["".join(random.choice(list("etaoinshrdlu"), random.randint(2, 9))) for _ in range(5000)]

    def sample_column(choices):
        return pl.Series(choices).gather(random.randint(len(choices), size=row_count))

    pl.select(
        id=pl.format("r{}", pl.int_range(row_count)),
        text=pl.concat_str([sample_column(words) for _ in range(12)], separator=" "),
        intent=sample_column([f"intent_{letter}" for letter in "abcdefghijklmnopqrst"]),
        urgency=sample_column([1, 2, 3, 4, 5]),
        is_spam=sample_column([True, *[False] * 9]),
        split=sample_column(["dev", "test", *["train"] * 8]),
    ).with_columns(
        # 22% of the rows lack at least one of these.
        sparse_urgency=pl.when(pl.int_range(row_count) % 7 > 0).then("urgency"),
        sparse_is_spam=pl.when(pl.int_range(row_count) % 11 > 0).then("is_spam"),
    ).write_csv("tickets.csv")


def write_short_answers(row_count):
    """Write 1 to 3 accepted answers of 1 to 4 words per question. 40% of the predictions are correct."""
    row_count, random = int(row_count), np.random.RandomState(0)
    words = ["".join(random.choice(list("etaoinshrdlu"), random.randint(2, 9))) for _ in range(5000)]
    words = pl.Series([*words, *map(str.title, words), *["the", "U.S.", "a", "1,200"] * 200])

    def sample_texts(min_length, max_length):
        columns = [words.gather(random.randint(len(words), size=row_count)) for _ in range(max_length)]
        lengths = pl.Series(random.randint(min_length, max_length + 1, size=row_count))
        return pl.select(pl.concat_list(columns).list.head(pl.lit(lengths)).list.join(" ")).to_series()

    gold, outcome = sample_texts(1, 4), pl.Series(random.rand(row_count))
    answer_counts = pl.Series(random.randint(1, 4, size=row_count))
    answers = pl.concat_list(gold, sample_texts(1, 4), sample_texts(1, 4)).list.head(pl.lit(answer_counts))
    prediction = pl.when(outcome < 0.4).then(gold).when(outcome < 0.6).then(gold + " " + sample_texts(1, 2))
    write_questions(
        pl.select(
            question=sample_texts(8, 12), answers=answers, prediction=prediction.otherwise(sample_texts(1, 4))
        )
    )


def write_numbers(row_count):
    gold, noise = np.random.RandomState(0).normal(100, 30, size=(2, int(row_count))).round(3)
    question = pl.format("Question {}", pl.int_range(len(gold)))
    write_questions(pl.select(question=question, answer=gold, prediction=gold + noise - 100))


def write_questions(table):
    table = table.with_columns(id=pl.format("q{}", pl.int_range(pl.len())))
    table.drop("prediction").write_ndjson("questions.jsonl")
    table.select("id", "prediction").write_ndjson("predictions.jsonl")


def write_votes(count):
    count, random = int(count), np.random.RandomState(0)
    item, rater = np.arange(count) // 10, random.randint(500, size=count)
    truth, is_correct = random.randint(5, size=count)[item], random.rand(count) < random.rand(500)[rater]
    label = np.where(is_correct, truth, random.randint(5, size=count))
    pl.DataFrame({"task": item, "worker": rater, "label": label}).write_csv("votes.csv")


def write_runs(count):
    rows, random = pl.read_parquet("test.parquet"), np.random.RandomState(0)
    for index in range(int(count)):
        answer = pl.when(random.rand(rows.height) < 0.7 + index / 400).then("label").otherwise(pl.lit("a"))
        rows.select("id", prediction=answer, confidence=random.rand(rows.height)).write_ndjson(
            f"run{index}.jsonl"
        )


TEMPLATE = (
    "Dear support team, I ordered the {} last week and it has still not arrived at my address. "
    "Could you please tell me where it is? My reference is {}. Kind regards, {}"
)


def write_texts(kind, rows, directory):
    """Pairwise similarity is about 0.7 for `kind` "template" (the worst case), and over 0.8 for "similar"."""
    rows, random = int(rows), np.random.RandomState(0)
    letters = list("eeettaaooiinnsshrdlucmfwyp")
    words = pl.Series(["".join(random.choice(letters, random.randint(2, 9))) for _ in range(20_000)])

    def sample_words(vocabulary_size=20_000):
        return words.gather((vocabulary_size ** random.rand(rows)).astype(int))

    number = pl.Series(random.randint(10**7, size=rows)).cast(pl.String)
    text = {
        "varied": pl.concat_str([sample_words() for _ in range(14)], separator=" "),
        "template": pl.format(
            TEMPLATE,
            sample_words(500) + " " + sample_words(),
            number,
            sample_words(2000) + " " + sample_words(),
        ),
        "similar": pl.format(TEMPLATE, pl.lit("lamp"), number, pl.lit("Kim")),
    }[kind]
    table = pl.select(id=pl.int_range(rows), text=text, label=random.randint(5, size=rows))
    copied = pl.when(pl.col("id") % 50 == 0).then(pl.col("text").reverse() + " ok").otherwise("text")
    Path(directory).mkdir()
    table.with_columns(text=copied)[: rows * 4 // 5].write_parquet(f"{directory}/train.parquet")
    table[rows * 4 // 5 :].write_parquet(f"{directory}/test.parquet")


if __name__ == "__main__":
    globals()[f"write_{sys.argv[1]}"](*sys.argv[2:])
