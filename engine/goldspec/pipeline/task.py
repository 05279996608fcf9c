"""`Task`: a policy with its heads resolved and its stages configured."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

from goldspec.config.document import ConfigErrors
from goldspec.config.errors import LocatedError
from goldspec.config.policy import Policy
from goldspec.config.source_checks import validate_sources
from goldspec.errors import GoldspecError, format_list
from goldspec.heads import create_head, list_types_by_key
from goldspec.heads.base import Head
from goldspec.heads.json_schema import build_answer_schema
from goldspec.prompts.template import PromptTemplate
from goldspec.prompts.visible_meta import list_visible_meta_fields
from goldspec.sources.formats import resolve_single_file
from goldspec.sources.targets import CellType
from goldspec.stages import STAGES, Plan
from goldspec.stages.modes import MODES, get_mode_config
from goldspec.stages.stage import Stage
from goldspec.text.names import index_by_key


@dataclass(frozen=True)
class Task:
    """A `policy` and its `heads` by name. A head's labels are known once the task is resolved."""

    policy: Policy
    heads: Mapping[str, Head]

    @classmethod
    def from_policy(cls, policy: Policy) -> Self:
        """Return the task of `policy`, with only the labels that are known without reading data."""
        if policy.head_policies:
            return cls(
                policy, {name: cls.from_policy(other).head for name, other in policy.head_policies.items()}
            )
        head = create_head(policy)
        task = cls(policy, {head.name: head})
        return task.resolve(task.get_declared_names())

    @property
    def head(self) -> Head:
        """The only head."""
        if len(self.heads) > 1:
            raise GoldspecError(
                f"{self.policy.name} has the heads {format_list(self.heads)}. Select one with --head."
            )
        return next(iter(self.heads.values()))

    @property
    def is_multihead(self) -> bool:
        """Whether the policy has `heads`, even with one entry."""
        return bool(self.policy.head_policies)

    @cached_property
    def head_tasks(self) -> dict[str, "Task"]:
        """The one-head task that each head is equivalent to."""
        policies = self.policy.head_policies
        return {
            name: Task(policies[name], {name: head}) if policies else self
            for name, head in self.heads.items()
        }

    def get_prompt_template(
        self, fields: Sequence[str] = (), meta_fields: Sequence[str] = ()
    ) -> PromptTemplate:
        """Return the policy's prompt for a build with these state `fields` and `meta_fields`."""
        visible_fields = list_visible_meta_fields(self.policy, meta_fields)
        return PromptTemplate(self.heads, fields, self.policy.prompt, visible_fields)

    def resolve(self, names: Sequence[str] | None, observed: Iterable[str] = ()) -> Self:
        """Return the task for upstream's declared label `names`, if any, and its `observed` targets."""
        return replace(self, heads={self.head.name: self.head.resolve(self.policy, names, observed)})

    def get_declared_names(self, file_names: Sequence[Sequence[str] | None] = ()) -> list[str] | None:
        """Return upstream's label names, if they are known before any row is read.

        Args:
            file_names: The names that each opened file declares. Default: those in the policy.
        """
        config = get_mode_config(self.policy, self.head)
        if config and (get_label_names := MODES[config.name].get_label_names):
            return get_label_names(config)
        name_lists = file_names or [source.label_names for source in self.policy.sources]
        if not (all(name_lists) and self.head.has_fixed_labels):
            return None
        defaults = (source.unlabeled or () for source in self.policy.sources)
        return list(index_by_key(chain(*filter(None, name_lists), *defaults)).values())

    @property
    def mode_name(self) -> str | None:
        config = get_mode_config(self.policy, self.head)
        return config.name if config else None

    @property
    def cell_type(self) -> CellType:
        """How the mode reads a label cell."""
        return MODES[self.mode_name].cell_type if self.mode_name else "text"

    @property
    def _stages(self) -> list[Stage[Any]]:
        return [stage for stage in STAGES if stage.is_record_level or not self.is_multihead]

    @property
    def _stage_head(self) -> Head:
        """The head that the stages receive. Of the record-level stages, only `cap` uses it."""
        return self.heads[self.policy.get("cap", {}).get("head", next(iter(self.heads)))]

    @cached_property
    def stage_configs(self) -> list[tuple[Stage[Any], object]]:
        """Each stage that runs, with its config. With several heads, the record-level stages."""
        configs = ((stage, stage.get_config(self.policy, self._stage_head)) for stage in self._stages)
        return [(stage, config) for stage, config in configs if config is not None]

    @cached_property
    def plan(self) -> Plan:
        return [
            (stage, stage.build_step(config, self.policy, self._stage_head))
            for stage, config in self.stage_configs
        ]

    def get_input_files(self) -> dict[str, Path]:
        """Return the files that the stages read, by their path in the policy."""
        return {
            name: resolve_single_file(self.policy.resolve_path(stage.key, name))
            for task in self.head_tasks.values()
            for stage, config in task.stage_configs
            for name in stage.list_files(config)
        }

    def get_json_schema(self) -> dict[str, object]:
        return build_answer_schema((head.get_json_schema() for head in self.heads.values()), self.policy.name)

    def validate_config(self) -> Iterator[LocatedError]:
        """Yield the cross-key validation errors that do not depend on the labels."""
        for task in self.head_tasks.values():
            errors = chain(
                validate_sources(task.policy),
                task.head.validate_config(task.policy),
                task._validate_head_keys(),
                task._validate_stages(),
            )
            yield from task.policy.document.locate_errors(errors)
        yield from self.policy.document.locate_errors(self._validate_stages())
        try:
            self.get_prompt_template().validate()
        except GoldspecError as error:
            yield LocatedError(*str(error).split(": ", 1))

    def _validate_stages(self) -> ConfigErrors:
        policy, head = self.policy, self._stage_head
        for stage in self._stages:
            if policy.get(stage.key) is not None and not stage.supports(head):
                yield (
                    (stage.key,),
                    f"{stage.key} does not apply to {head.stage_restriction}.",
                    "head",
                    "upstream",
                )
        for stage, config in self.stage_configs:
            for error in stage.validate(config, policy, head):
                yield (stage.key, *error[0]), *error[1:]

    def _validate_head_keys(self) -> Iterator[tuple[tuple[str, str], str]]:
        for key in sorted(self.policy.get("head").keys() - self.head.config_type.model_fields.keys()):
            types = " or ".join(list_types_by_key()[key])
            yield ("head", key), f"only a {types} head has {key}. Change head.type, or remove the key."

    def validate_targets(self, has_data: bool) -> ConfigErrors:
        """Yield the errors in the labels. `has_data` is whether the rows have been read."""
        return self.head.validate_targets(self.policy, has_data)
