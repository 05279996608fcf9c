"""The reader and writer of Parquet files."""

import io
from collections.abc import Collection, Container, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from goldspec.config.file_options import ReadOptions
from goldspec.sources.archives import ArchivePath
from goldspec.sources.formats.arrow import combine_batches, reject_corruption, to_table
from goldspec.sources.formats.table import BATCH_BYTES, ColumnSelection, Table


def read_table(path: Path, read_options: ReadOptions, columns: ColumnSelection) -> Table:
    schema = _read_schema(path)
    return to_table(
        str(path), schema, columns, lambda names: combine_batches(_iter_record_batches(path, names))
    )


def serialize_without_rows(
    path: Path, read_options: ReadOptions, columns: ColumnSelection, excluded_rows: Container[int]
) -> Iterator[bytes]:
    schema, buffer, first_row_number = _read_schema(path), io.BytesIO(), 1
    with reject_corruption(path), pq.ParquetWriter(buffer, schema) as writer:
        for table in combine_batches(_iter_record_batches(path, schema.names)):
            # Concatenate slices, since PyArrow cannot filter a column of string views.
            excluded = (index for index in range(len(table)) if first_row_number + index in excluded_rows)
            boundaries = [-1, *excluded, len(table)]
            kept = pa.concat_tables(table[start + 1 : end] for start, end in pairwise(boundaries))
            writer.write_table(kept.combine_chunks())
            first_row_number += len(table)
    yield buffer.getvalue()


def _open_parquet(path: Path) -> Any:
    file = path.open("rb") if isinstance(path, ArchivePath) else pa.OSFile(str(path))
    return pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)


def _read_schema(path: Path) -> Any:
    with reject_corruption(path), _open_parquet(path) as file:
        schema = file.schema_arrow
        for name in _get_range_indexes(file):
            schema = schema.append(pa.field(name, pa.int64()))
        return schema


def _iter_record_batches(path: Path, columns: Collection[str]) -> Iterator[Any]:
    with _open_parquet(path) as file:
        ranges, offset = {name: ids for name, ids in _get_range_indexes(file).items() if name in columns}, 0
        stored_columns = [name for name in columns if name not in ranges]
        for batch in file.iter_batches(
            _compute_batch_size(file.metadata), columns=stored_columns, use_threads=False
        ):
            for name, ids in ranges.items():
                batch = batch.append_column(name, pa.array(ids[offset : offset + len(batch)], pa.int64()))
            offset += len(batch)
            yield batch


def _get_range_indexes(file: Any) -> dict[str, range]:
    """Return each named pandas RangeIndex, which is stored only in the footer and read as a column."""
    schema = file.schema_arrow
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and index.get("name") not in (None, *schema.names)
    }
    return {name: ids for name, ids in ranges.items() if len(ids) == file.metadata.num_rows}


def _compute_batch_size(footer: Any) -> int:
    """Return the rows per batch, capped because `footer` understates the size of dictionary-encoded text."""
    size = sum(footer.row_group(group).total_byte_size for group in range(footer.num_row_groups))
    return max(1, min(8192, BATCH_BYTES * footer.num_rows // max(size, 1)))
