"""A directory that `datasets.load_dataset` opens."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from goldspec.artifacts.fixtures import Chunk
from goldspec.artifacts.manifest import PAGE_FILENAME, format_signature
from goldspec.config.source import OPTIONS
from goldspec.digests import SHORT_DIGEST_LENGTH
from goldspec.errors import GoldspecError, quote_value
from goldspec.heads.base import Head
from goldspec.heads.boolean import BooleanHead
from goldspec.heads.categorical import CategoricalHead
from goldspec.heads.choice import ChoiceHead
from goldspec.heads.entities import EntitiesHead
from goldspec.heads.multilabel import MultiLabelHead
from goldspec.heads.multiple_choice import MultipleChoiceHead
from goldspec.heads.number import NumberHead
from goldspec.heads.ordinal import OrdinalHead
from goldspec.heads.text import TextHead
from goldspec.integrations.exporter import GOLD_INDEX, ExportContext, Exporter, dump_yaml
from goldspec.integrations.hub_licences import LICENCE_FILE, get_licence_keys
from goldspec.table.row_table import IS_KEPT
from goldspec.text.file_names import get_split_file_name

_SPAN_FEATURES = [
    {"name": "type", "dtype": "string"},
    {"name": "start", "dtype": "int64"},
    {"name": "end", "dtype": "int64"},
]
# A list that `label` indexes: blank options keep their index, unless they are trailing.
_OPTION_LIST = pl.concat_list(pl.col("state").struct[OPTIONS].struct.unnest()).list.eval(
    pl.element().filter(pl.element().backward_fill().is_not_null()).fill_null("")
)


_ENTITY_FEATURES = [{"name": "text", "dtype": "string"}, {"name": "type", "dtype": "string"}]


class _DatasetFormat(NamedTuple):
    task_category: str
    label: pl.Expr
    label_feature: Mapping[str, object]
    list_columns: Mapping[str, pl.Expr] = {}


def _get_class_format(head: CategoricalHead) -> _DatasetFormat:
    class_label = {"class_label": {"names": {str(index): label for index, label in enumerate(head.labels)}}}
    return _DatasetFormat("text-classification", GOLD_INDEX.cast(pl.Int32), {"dtype": class_label})


def _get_set_format(head: MultiLabelHead) -> _DatasetFormat:
    category, _, feature, _ = _get_class_format(head)
    return _DatasetFormat(category, GOLD_INDEX.cast(pl.List(pl.Int32)), {"list": feature["dtype"]})


def _get_options_format(head: MultipleChoiceHead) -> _DatasetFormat:
    return _get_class_format(head)._replace(
        task_category="multiple-choice", list_columns={OPTIONS: _OPTION_LIST}
    )


_FORMATS: dict[type[Head], Callable[[Any], _DatasetFormat]] = {
    ChoiceHead: _get_class_format,
    BooleanHead: _get_class_format,
    OrdinalHead: _get_class_format,
    MultiLabelHead: _get_set_format,
    MultipleChoiceHead: _get_options_format,
    TextHead: lambda head: _DatasetFormat("question-answering", head.expected_value, {"dtype": "string"}),
    NumberHead: lambda head: _DatasetFormat("other", head.expected_value, {"dtype": "float64"}),
    EntitiesHead: lambda head: _DatasetFormat(
        "token-classification", head.expected_value, {"list": _ENTITY_FEATURES}
    ),
}


def _render_files(context: ExportContext) -> Iterator[Chunk]:
    for split in context.splits:
        if split == "all" or not re.fullmatch(r"\w+(\.\w+)*", split):
            raise GoldspecError(
                f'datasets rejects the split name {quote_value(split)}. Rename it with "splits".'
            )
    licences = {source.name: source.license or "unknown" for source in context.converted.policy.sources}
    features = list(_iter_features(context))
    [(name, count)] = Counter(feature["name"] for feature in features).most_common(1)
    if count > 1:
        location = context.converted.policy.get_location("exports")
        cause = f"two columns would be named {quote_value(name)}. Rename that state field or head."
        raise GoldspecError(f"{location}: cannot export huggingface: {cause}")
    card = _build_card(context, licences) | {"dataset_info": {"features": features}}
    yield "README.md", b"---\n" + dump_yaml(card) + b"---\n\n" + context.pages[PAGE_FILENAME]
    if "license_link" in card:
        yield LICENCE_FILE, "".join(f"{source}: {licence}\n" for source, licence in licences.items()).encode()
    yield from ((name, content) for name, content in context.pages.items() if name != PAGE_FILENAME)
    yield from _render_arrow_streams(context)


def _render_arrow_streams(context: ExportContext) -> Iterator[Chunk]:
    """Render Arrow, not JSON, in which `datasets` would convert date-like strings to timestamps."""
    converted, schemas = context.converted, dict[str, bytes]()

    def render_batch(split: str, rows: pl.DataFrame) -> list[Chunk]:
        columns = rows.select("id", *context.get_group_columns(rows), *converted.rows.state)
        for name, head in context.heads.items():
            dataset_format = _FORMATS[type(head)](head)
            head_columns = converted.select_head(rows, name).select(
                *(column.alias(key) for key, column in dataset_format.list_columns.items()),
                pl.when(IS_KEPT).then(dataset_format.label).alias(_get_label_column(context, name)),
                *(
                    pl.when(IS_KEPT).then(value).alias(key)
                    for key, value in _get_field_columns(context, head).items()
                ),
                *head.fixture_columns,
            )
            columns = columns.hstack(head_columns)
        table = columns.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        [batch] = (_cast_lists(table) if converted.task.is_multihead else table).to_batches()
        file_name = get_split_file_name(split, "arrow")
        schemas[file_name] = batch.schema.serialize().to_pybytes()
        return [(file_name, batch.serialize().to_pybytes())]

    started_files = set()
    for name, batch in context.converted.render_batches(render_batch):
        yield name, batch if name in started_files else schemas[name] + batch
        started_files.add(name)


def _cast_lists(table: Any) -> Any:
    """Give the list columns of `table` 32-bit offsets. datasets 4.0 cannot load a large list with nulls."""
    import pyarrow as pa

    fields = [
        field.with_type(pa.list_(field.type.value_type)) if pa.types.is_large_list(field.type) else field
        for field in table.schema
    ]
    return table.cast(pa.schema(fields))


def _build_card(context: ExportContext, licences: Mapping[str, str]) -> dict[str, object]:
    files = [{"split": split, "path": get_split_file_name(split, "arrow")} for split in context.splits]
    # `datasets` keys its cache on the card and not on the files, so the card must change with the rows.
    signatures = []
    for split in context.splits:
        file_digest = context.manifest["files"][get_split_file_name(split)][:SHORT_DIGEST_LENGTH]
        signatures.append(f"{format_signature(context.manifest, split)} file={file_digest}")
    return {
        "pretty_name": context.converted.policy.name,
        **get_licence_keys(licences.values()),
        "task_categories": sorted(
            {_FORMATS[type(head)](head).task_category for head in context.heads.values()}
        ),
        "configs": [{"config_name": "default", "data_files": files, "description": "; ".join(signatures)}],
    }


def _get_label_column(context: ExportContext, head_name: str) -> str:
    return head_name if context.converted.task.is_multihead else "label"


def _get_field_columns(context: ExportContext, head: Head) -> dict[str, pl.Expr]:
    """Return the head's `fixture_fields`, such as `accepted`, by column name. Each is a list of strings."""
    suffix = f".{head.name}" if context.converted.task.is_multihead else ""
    return {key + suffix: value for key, value in head.fixture_fields.items()}


def _iter_features(context: ExportContext) -> Iterator[Mapping[str, object]]:
    string_columns = ["id", *(["group"] if context.has_groups else []), *context.converted.rows.fields]
    yield from ({"name": name, "dtype": "string"} for name in string_columns)
    for name, head in context.heads.items():
        dataset_format = _FORMATS[type(head)](head)
        yield from ({"name": key, "list": "string"} for key in dataset_format.list_columns)
        yield {"name": _get_label_column(context, name), **dataset_format.label_feature}
        yield from ({"name": key, "list": "string"} for key in _get_field_columns(context, head))
        if head.fixture_columns:
            yield {"name": "spans", "list": _SPAN_FEATURES}


EXPORTER = Exporter(
    "A directory with a dataset card, which `load_dataset` opens.",
    _render_files,
    _FORMATS,
    included_prose="page",
    supports_multihead=True,
    supports_attributes=True,
)
