"""The reader of Arrow files, Arrow streams and in-memory frames, shared with the Parquet reader."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from goldspec.config.document import KeyPath
from goldspec.config.file_options import ReadOptions
from goldspec.errors import get_first_line, quote_value
from goldspec.sources.formats.scalars import check_exact_ids, format_id, format_scalar
from goldspec.sources.formats.table import (
    BATCH_BYTES,
    BATCH_ROWS,
    ColumnSelection,
    ColumnTypeError,
    DataError,
    MissingColumnError,
    Table,
    add_row_numbers,
    find_column_index,
    find_key_path,
    list_leaf_names,
)
from goldspec.sources.formats.text import LONE_SURROGATE

TableLoader = Callable[[list[str]], Iterable[Any]]
"""Returns Arrow tables that include the named columns."""

_MAX_LIST_LENGTH = 1000


def read_table(path: Path, read_options: ReadOptions, columns: ColumnSelection) -> Table:
    def iter_record_batches() -> Iterator[Any]:
        with path.open("rb") as file:
            yield from _open_ipc(file)[1]

    with reject_corruption(path), path.open("rb") as file:
        schema = _open_ipc(file)[0]
    return to_table(str(path), schema, columns, lambda _: combine_batches(iter_record_batches()))


def _open_ipc(file: Any) -> tuple[Any, Iterable[Any]]:
    if file.peek(6).startswith(b"ARROW1"):
        reader = pa.ipc.open_file(file)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    reader = pa.ipc.open_stream(file)
    return reader.schema, reader


def read_frame(frame: Any, location: str, columns: ColumnSelection) -> Table:
    """Read `columns` from a Dataset, or a pandas or Polars frame."""
    libraries = {base.__module__.partition(".")[0] for base in type(frame).__mro__}
    with reject_corruption(location):
        if "datasets" in libraries and hasattr(frame, "data"):
            table, features = frame.with_format("arrow")[:], frame.features.to_dict()
        elif "pandas" in libraries and hasattr(frame, "columns"):
            table, features = _convert_pandas_frame(frame, location, columns), {}
        elif isinstance(frame, pl.DataFrame | pl.LazyFrame):
            unsupported_casts = dict.fromkeys([pl.Int128, pl.UInt128], pl.String)
            table, features = frame.lazy().cast(unsupported_casts).collect().to_arrow(), {}  # type: ignore[arg-type]
        else:
            raise DataError(
                location,
                "data must be a path, a Dataset, a DatasetDict, or a pandas or Polars frame, "
                f"not a {type(frame).__name__}.",
            )
    return check_exact_ids(
        replace(
            to_table(location, table.schema.remove_metadata(), columns, lambda _: [table]), features=features
        )
    )


def _convert_pandas_frame(frame: Any, location: str, columns: ColumnSelection) -> Any:
    if index_names := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(index_names)
    names, arrays = list(map(str, frame.columns)), []
    id_index = find_column_index(columns["id"], names, location) if "id" in columns else None
    for index, (name, column) in enumerate(frame.items()):
        try:
            arrays.append(_convert_pandas_column(column, format_id if index == id_index else format_scalar))
        except UnicodeEncodeError as error:
            raise DataError(location, f"a text in {quote_value(name)} {LONE_SURROGATE}.") from error
    return pa.table(arrays, names)


def _convert_pandas_column(column: Any, format_value: Callable[[object], str]) -> Any:
    """Convert `column` to Arrow. Mixed and pandas-specific types go through `format_value`."""
    if not str(column.dtype).startswith(("category", "period", "interval")):
        with suppress(pa.ArrowException, OverflowError):
            array = pa.array(column, from_pandas=True)
            # If an object column contains a date, Arrow also coerces its numbers and times to dates.
            if not (column.dtype == object and pa.types.is_temporal(array.type)):
                return array
    return pa.array(
        column.astype(object).map(format_value, na_action="ignore"), pa.string(), from_pandas=True
    )


@contextmanager
def reject_corruption(location: object) -> Iterator[None]:
    """Translate the errors of PyArrow and Polars into a `DataError` at `location`."""
    try:
        yield
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError, ValueError, OverflowError) as error:
        cause = "; ".join(map(str, error.args))[:300] if len(error.args) > 1 else get_first_line(error)
        raise DataError(location, f"the data is truncated or corrupt: {cause}.") from error


def to_table(location: str, schema: Any, columns: ColumnSelection, load_tables: TableLoader) -> Table:
    """Resolve `columns` in the Arrow `schema`, and return a table that reads them with `load_tables`."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface") or "{}")
    features = dict(metadata.get("info", {}).get("features") or {})
    skeleton = {field.name: build_skeleton(field.type) for field in schema}
    paths = {}
    for role, column in columns.items():
        if not (keys := find_key_path(column, skeleton, location)):
            raise MissingColumnError(location, column, list_leaf_names(skeleton))
        find_column_index(keys[0], schema.names, location)  # rejects a duplicate column name
        paths[role] = keys
    return Table(location, schema.names, _iter_batches(load_tables, paths, location), features)


def _iter_batches(
    load_tables: TableLoader, paths: Mapping[str, KeyPath], location: str
) -> Iterator[pl.DataFrame]:
    row_number, column_names = 1, list(dict.fromkeys(str(keys[0]) for keys in paths.values()))
    with reject_corruption(location):
        for table in (table.select(column_names) for table in load_tables(column_names)):
            size = max(table.get_total_buffer_size(), 1)
            slice_length = max(1, min(BATCH_ROWS, 2 * BATCH_BYTES * table.num_rows // size))
            for start in range(0, table.num_rows, slice_length):
                table_slice = table.slice(start, slice_length)
                frame = pl.DataFrame(
                    {role: _extract_column(table_slice, role, keys, location) for role, keys in paths.items()}
                )
                yield add_row_numbers(frame, row_number)
                row_number += frame.height


def build_skeleton(arrow_type: Any) -> Any:
    """Return a placeholder value with the nesting of `arrow_type`, for `find_key_path` to traverse."""
    if pa.types.is_struct(arrow_type):
        return {field.name: build_skeleton(field.type) for field in arrow_type}
    return (
        [build_skeleton(arrow_type.value_type)] * _MAX_LIST_LENGTH
        if hasattr(arrow_type, "value_field")
        else None
    )


def combine_batches(batches: Iterable[Any]) -> Iterator[Any]:
    """Combine small record batches into larger tables, since each slice has a fixed cost."""
    pending, size = [], 0
    for batch in batches:
        pending.append(batch)
        if (size := size + batch.get_total_buffer_size()) >= BATCH_BYTES:
            yield pa.Table.from_batches(pending)
            pending, size = [], 0
    if pending:
        yield pa.Table.from_batches(pending)


def _convert_to_series(column: Any) -> pl.Series:
    """Convert an Arrow column. UUID, JSON and 256-bit decimal types, which Polars lacks, become text."""
    if column.type == pa.uuid():
        digits = pl.Series(column.cast(pa.binary(16))).bin.encode("hex")
        return digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    if isinstance(column.type, pa.JsonType | pa.Decimal256Type):
        column = column.cast(pa.large_string())
    # `pl.Series` would import pyarrow.compute, which takes 5% of a small build's time.
    return pl.DataFrame(pa.Table.from_arrays([column], ["cells"])).to_series()


def select_nested(cells: pl.Series, keys: KeyPath) -> pl.Series:
    """Return the value at `keys` in each of `cells`, which are structs or lists."""
    for key in keys:
        if isinstance(cells.dtype, pl.Array):
            cells = cells.arr.to_list()
        cells = cells.struct[key] if isinstance(key, str) else cells.list.get(key, null_on_oob=True)
    return cells


def _extract_column(table: Any, role: str, keys: KeyPath, location: str) -> pl.Series:
    cells = select_nested(_convert_to_series(table[keys[0]]), keys[1:])
    try:
        return cells.cast(_replace_binary_types(cells.dtype))
    except pl.exceptions.PolarsError as error:
        raise ColumnTypeError(location, role, ".".join(map(str, keys)), get_first_line(error)) from error


def _replace_binary_types(dtype: Any) -> Any:
    """Return `dtype` with String in place of binary and extension types. Casting the latter then fails."""
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(_replace_binary_types(dtype.inner))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _replace_binary_types(field.dtype) for field in dtype.fields})
    return pl.String if isinstance(dtype, pl.Binary | pl.Extension) else dtype
