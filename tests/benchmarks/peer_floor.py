"""A lower bound on build time: read, encode, hash and write the rows, without any stage.

python peer_floor.py DATA_DIRECTORY OUTPUT_DIRECTORY
"""

import hashlib
import sys
from pathlib import Path

import polars as pl


class HashedFile:
    def __init__(self, file):
        self.file, self.digest = file, hashlib.sha256()

    def write(self, chunk):
        self.digest.update(chunk)
        return self.file.write(chunk)

    def flush(self):
        self.file.flush()


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    out.mkdir()
    for path in sorted(data.glob("*.parquet")):
        expected = pl.struct(emotion=pl.col("labels").list.first().cast(pl.String))
        with (out / f"{path.stem}.jsonl").open("wb") as file:
            hashed = HashedFile(file)
            pl.scan_parquet(path).select("id", state=pl.struct("text"), expected=expected).sink_ndjson(hashed)
        print(hashed.digest.hexdigest())
