"""The strict GoEmotions conversion in DuckDB: fixtures, dropped rows and the same-text audit.

    python peer_duckdb.py DATA_DIRECTORY OUTPUT_DIRECTORY NAME,NAME,...

DATA_DIRECTORY holds `<split>.parquet` with the columns text, labels and id; the names are in index order.
Prints one JSON line of counts for each split. Each count is the number of kept rows that the check would
drop if it were the only one switched on. DuckDB has no NFKC, so texts are compared under NFC.
"""

import json
import sys
from pathlib import Path

import duckdb

SPLITS = ("train", "validation", "test")  # A leak is counted in the earlier split.
PRUNED = ("grief", "nervousness", "pride", "relief")

# The texts are streamed from Parquet for each use; only hashes and label codes are held in memory.
ROWS = """
CREATE MACRO assign_gold(path) AS TABLE
SELECT id, text, labels,
       CASE WHEN len(labels) = 1 THEN labels[1]
            WHEN len(others) = 1 THEN others[1] END AS gold,
       CASE WHEN gold IS NULL THEN 'ambiguous' WHEN gold IN {pruned} THEN 'pruned' END AS reason
FROM (SELECT *, list_filter(labels, lambda x: x != {neutral}) AS others FROM read_parquet(path))
"""

# RE2's \s is ASCII only, hence the longer class. The pattern skips lone plain spaces, which need no change.
KEY = r"""
CREATE MACRO same_text(t) AS hash(trim(regexp_replace(
    lower(nfc_normalize(t)), '[\s\v\x85\pZ]{2,}|[^\PZ ]|[\t-\r\x85]', ' ', 'g'), ' '))
"""

FIXTURES = """
COPY (SELECT id, {'text': text} AS state, {'emotion': $names[gold + 1]} AS expected
      FROM assign_gold($path) WHERE reason IS NULL) TO $out (FORMAT json)
"""

DROPPED = """
SELECT id, '{split}' AS split, reason, list_transform(labels, lambda x: $names[x + 1]) AS labels
FROM assign_gold(${split}) WHERE reason IS NOT NULL
"""

KEPT = "SELECT {rank} AS split, same_text(text) AS key, gold FROM assign_gold(${split}) WHERE reason IS NULL"

# Fewer than 64 labels, so a bit mask holds the set of golds of a text.
AUDIT = """
WITH texts AS MATERIALIZED (
    SELECT split, key, count(*) AS n, bit_count(bit_or(1::BIGINT << gold)) AS golds
    FROM ({kept}) GROUP BY split, key
), later AS (SELECT key, max(split) AS last FROM texts WHERE split > 0 GROUP BY key)
SELECT split, sum(n), sum(if(golds > 1, n, 0)), sum(n - golds), sum(if(last > split, n, 0))
FROM texts LEFT JOIN later USING (key) GROUP BY split
"""


def main(data: Path, out: Path, names: list[str]) -> None:
    paths = {split: str(path) for split in SPLITS if (path := data / f"{split}.parquet").exists()}
    if not paths:
        sys.exit(f"{data} holds no train, validation or test Parquet file")
    out.mkdir(parents=True, exist_ok=True)

    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    db.execute(ROWS.format(neutral=names.index("neutral"), pruned=tuple(map(names.index, PRUNED))))
    db.execute(KEY)

    for split, path in paths.items():
        db.execute(FIXTURES, {"names": names, "path": path, "out": str(out / f"{split}.jsonl")})
    dropped = " UNION ALL ".join(DROPPED.format(split=split) for split in paths)
    db.execute(
        f"COPY ({dropped}) TO $out (FORMAT json)",
        {"names": names, "out": str(out / "dropped.jsonl"), **paths},
    )

    kept = " UNION ALL ".join(KEPT.format(rank=rank, split=split) for rank, split in enumerate(paths))
    counts_by_rank = {rank: counts for rank, *counts in db.execute(AUDIT.format(kept=kept), paths).fetchall()}
    for rank, split in enumerate(paths):
        counts = zip(
            ("kept", "conflicts", "duplicates", "leaks"), counts_by_rank.get(rank, [0] * 4), strict=True
        )
        print(json.dumps({"split": split, **dict(counts)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3].split(","))
