"""The strict GoEmotions conversion in Hugging Face `datasets`, from a cold cache. Writes only fixtures.

    python peer_datasets.py DATA_DIRECTORY OUTPUT_DIRECTORY NAME,NAME,... lists|arrow PROCESSES

DATA_DIRECTORY holds `<split>.parquet` with the columns text, labels and id; the names are in index order.
`lists` is the usual batched `map`, over Python lists. `arrow` rewrites its function in NumPy and PyArrow.
"""

import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SPLITS = ("train", "validation", "test")
PRUNED = ("grief", "nervousness", "pride", "relief")

# With several processes, `to_json` sends the dataset to a worker for every batch, and the worker reopens
# every record batch of the cache file. Small batches in `map` and `to_json` make that cost quadratic.
BATCH_SIZE = 50_000


def convert_lists(batch: dict[str, list], names: list[str]) -> dict[str, list]:
    neutral = names.index("neutral")
    fixtures = {"id": [], "state": [], "expected": []}
    for row_id, text, labels in zip(batch["id"], batch["text"], batch["labels"], strict=True):
        if len(labels) > 1:
            labels = [label for label in labels if label != neutral]
        if len(labels) == 1 and names[labels[0]] not in PRUNED:
            fixtures["id"].append(row_id)
            fixtures["state"].append({"text": text})
            fixtures["expected"].append({"emotion": names[labels[0]]})
    return fixtures


def convert_arrow(batch: pa.Table, names: list[str]) -> pa.Table:
    lists = batch["labels"].combine_chunks()
    labels = pc.list_flatten(lists).to_numpy()
    rows = pc.list_parent_indices(lists).to_numpy()

    is_single = np.bincount(rows)[rows] == 1
    is_kept = is_single | (labels != names.index("neutral"))
    labels, rows = labels[is_kept], rows[is_kept]
    keep = (np.bincount(rows)[rows] == 1) & ~np.isin(labels, [names.index(name) for name in PRUNED])

    kept = batch.select(["id", "text"]).take(rows[keep])
    return pa.table(
        {
            "id": kept["id"],
            "state": pc.make_struct(kept["text"], field_names=["text"]),
            "expected": pc.make_struct(pa.array(names).take(labels[keep]), field_names=["emotion"]),
        }
    )


def main(data: Path, out: Path, names: list[str], style: str, processes: int | None) -> None:
    paths = {split: str(path) for split in SPLITS if (path := data / f"{split}.parquet").exists()}
    if not paths:
        sys.exit(f"{data} holds no train, validation or test Parquet file")
    out.mkdir(parents=True, exist_ok=True)

    datasets.disable_progress_bars()
    with tempfile.TemporaryDirectory() as cache:
        for split, path in paths.items():
            rows = datasets.Dataset.from_parquet(path, cache_dir=cache)
            fixtures = rows.with_format("arrow" if style == "arrow" else None).map(
                convert_arrow if style == "arrow" else convert_lists,
                fn_kwargs={"names": names},
                batched=True,
                batch_size=BATCH_SIZE,
                writer_batch_size=BATCH_SIZE,
                num_proc=processes,
                remove_columns=rows.column_names,
            )
            fixtures.to_json(out / f"{split}.jsonl", batch_size=BATCH_SIZE, num_proc=processes)


if __name__ == "__main__":
    data, out, names, style, processes = sys.argv[1:]
    main(Path(data), Path(out), names.split(","), style, None if processes == "1" else int(processes))
