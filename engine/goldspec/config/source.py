"""The keys of one source under `upstream`."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from goldspec.config.document import KeyPath
from goldspec.config.field_types import (
    NON_EMPTY,
    AcceptsScalar,
    Column,
    ConfigModel,
    Name,
    OneOrMore,
    Text,
    Verbatim,
)
from goldspec.config.file_options import FileOptions, ReadOptions
from goldspec.text.names import index_by_key

OPTIONS = "options"
"""The state field that holds a multiple-choice question's options, by letter."""

ALL_SPLITS = "all"
"""The split under which the files of a source with `columns.split` are listed."""

_Paths = OneOrMore[Text]
_ParallelPaths = Annotated[dict[Text, Text], NON_EMPTY]


class Columns(ConfigModel):
    """The column for each role."""

    id: Column | None = Field(
        None, description="The row's id, unique within a split. Default: `<upstream split>-<state hash>`."
    )
    state: Column | Annotated[list[Column] | dict[Text, Column], NON_EMPTY] | None = Field(
        None, description="The model's input: a column (as `text`), a list of columns, or `{field: column}`."
    )
    tokens: Column | None = Field(
        None, description="Instead of `state`: a list of tokens, joined by spaces into `text`."
    )
    labels: OneOrMore[Column] = Field([], description="One column, or one per label with 0/1 or vote counts.")
    options: OneOrMore[Column] = Field(
        [], description="A question's own options: one column each, or one column of lists."
    )
    option_keys: Column | None = Field(
        None, description="A list with the key by which the label cell names each option."
    )
    label_is: Literal["letter", "text"] | None = Field(
        None,
        description="With options: whether the label cell is a `letter` (the default) or an option's `text`.",
    )
    votes: OneOrMore[Column] = Field(
        [], description="Instead of `labels`: one column per rater, holding that rater's label."
    )
    rater: Column | None = Field(
        None, description="With one vote per row: the rater. Rows that share an id are one item."
    )
    group: Column | None = Field(
        None,
        description="Rows with one value are one cluster in intervals, and stay together in `holdout`.",
    )
    split: Column | None = Field(
        None, description="The row's split, where one table holds several. `splits` maps its values."
    )
    meta: OneOrMore[Column] = Field([], description="Columns copied into the fixture's `meta`, as text.")
    confidence: Column | None = Field(None, description="The crowd's confidence in the label.")
    spans: Column | None = Field(None, description="Typed spans, one `text:start:Type` per line.")
    span_confidence: Column | None = Field(
        None, description="The crowd's confidence in each span, one number per line."
    )


class Source(FileOptions):
    """One labelled dataset."""

    name: Text = Field("upstream", description="The source's name, required in a list of sources.")
    hub: Text | None = Field(None, description="A dataset on the Hugging Face Hub.")
    config: Text | None = Field(None, description="The Hub dataset's configuration.")
    revision: Text | None = Field(None, description="The Hub commit to read.")
    files: _Paths | Annotated[dict[Name, _Paths | _ParallelPaths], NON_EMPTY] | None = Field(
        None,
        description="`{split: path, glob or list}`. A bare path is the split `test`. "
        "`{split: {column: path}}` reads parallel files, one value per line.",
    )
    splits: Annotated[dict[Name, OneOrMore[Name]], NON_EMPTY] = Field(
        {}, description="`{output split: upstream split or list}`. Unlisted splits are not read."
    )
    license: Text | None = Field(None, description="The data's licence, shown on the page.")
    citation: Text | None = Field(None, description="Whom to credit, shown on the page.")
    columns: Columns = Field(
        Columns.model_construct(state="text"), description="The role of each column. Gold XML needs none."
    )
    names: Annotated[list[Name] | dict[Name, Name], NON_EMPTY] | None = Field(
        None,
        description="What the label cells mean: a list indexed from 0, or `{cell: label}`. "
        "Default: the data's ClassLabel names.",
    )
    separator: Text | None = Field(None, description="Between labels in one cell. Default: a comma.")
    rows: Text | Annotated[dict[Name, OneOrMore[Text]], NON_EMPTY] | None = Field(
        None, description="The rows of one JSON document: a JSONPath, or `{split: JSONPath or list}`."
    )
    explode: OneOrMore[Column] = Field(
        [], description="List columns of equal length. Each element is a row, and other columns repeat."
    )
    where: Annotated[dict[Text, OneOrMore[Annotated[str, Verbatim()]]], NON_EMPTY] = Field(
        {}, description="`{column: value or list}`. Other rows are dropped as `filtered`."
    )
    missing: OneOrMore[Name] = Field([], description='Cells that mean no label, such as `["-", NA]`.')
    unlabeled: Annotated[list[Annotated[str, Verbatim()]], AcceptsScalar()] | None = Field(
        None,
        description="The label of a row that has none, such as an all-zero row. `[]` is the empty set, "
        'and `""` makes the row unanswerable for a text head.',
    )
    blank_flags: Literal["absent", "unlabeled"] | None = Field(
        None,
        description="With one column per label: whether a blank cell is a 0, or makes its row unlabelled. "
        "Required if a column holds both 0 and blanks.",
    )

    _key_path: KeyPath = ("upstream",)

    @property
    def key_path(self) -> KeyPath:
        """The key path of this source in the policy."""
        return self._key_path

    def bind_index(self, index: int) -> None:
        """Record that this source is item `index` of the list under `upstream`."""
        self._key_path = ("upstream", index)

    def to_read_options(self) -> ReadOptions:
        rows = (self.rows,) if isinstance(self.rows, str) else ()
        return replace(super().to_read_options(), rows=rows, explode=tuple(self.explode))

    @property
    def has_columns(self) -> bool:
        return "columns" in self.model_fields_set

    @property
    def state(self) -> list[tuple[Column, Column]]:
        """Each state field with its column. A numbered field takes its column's header name."""
        state = self.columns.state if self.columns.tokens is None else self.columns.tokens
        if state is None:
            return []
        if isinstance(state, dict):
            return list(state.items())
        return [(column, column) for column in state] if isinstance(state, list) else [("text", state)]

    @property
    def label_columns(self) -> list[Column]:
        """The columns of the labels, or of each rater's votes."""
        return self.columns.labels or self.columns.votes

    @property
    def has_groups(self) -> bool:
        return self.columns.group is not None or bool(self.explode)

    @property
    def has_raters(self) -> bool:
        return bool(self.columns.votes) or self.columns.rater is not None

    @property
    def has_column_per_label(self) -> bool:
        return len(self.columns.labels) > 1

    @property
    def label_names(self) -> tuple[str, ...] | None:
        """The labels that the policy declares: `names`, or one named column per label."""
        if self.names:
            return tuple(index_by_key(self.labels_by_cell.values() or self.names).values())
        names = tuple(column for column in self.label_columns if isinstance(column, str))
        return names if self.has_column_per_label and len(names) == len(self.label_columns) else None

    @property
    def labels_by_cell(self) -> dict[str, str]:
        """`names`, if it is a mapping."""
        return self.names if isinstance(self.names, dict) else {}

    @property
    def is_gold_xml(self) -> bool:
        paths = [path.lower() for paths in self.files_by_split.values() for path in paths]
        has_xml_extension = bool(paths) and all(path.endswith((".xml", ".xml.gz")) for path in paths)
        return not self.has_columns or (self.format == "xml" if self.format else has_xml_extension)

    @property
    def files_by_split(self) -> dict[str, list[str]]:
        """Each upstream split's paths. A bare path is `test`, unless `rows` or a column has the splits."""
        if isinstance(self.files, list):
            default_split = "test" if self.columns.split is None else ALL_SPLITS
            return dict.fromkeys(self.rows_by_split or [default_split], self.files)
        return {
            split: list(paths.values()) if isinstance(paths, dict) else paths
            for split, paths in (self.files or {}).items()
        }

    @property
    def parallel_files(self) -> dict[str, dict[str, str]]:
        """Each column's path, for the splits that have one file per column."""
        files = self.files if isinstance(self.files, dict) else {}
        return {split: paths for split, paths in files.items() if isinstance(paths, dict)}

    @property
    def rows_by_split(self) -> dict[str, tuple[str, ...]]:
        """Each upstream split's JSONPaths, where one document holds several splits."""
        rows = self.rows if isinstance(self.rows, dict) else {}
        return {split: tuple(paths) for split, paths in rows.items()}

    @property
    def upstream_splits(self) -> list[str]:
        """The upstream splits whose files the policy reads."""
        if self.columns.split is not None:
            return [ALL_SPLITS]
        return [split for splits in self.splits.values() for split in splits] or list(self.files_by_split)
