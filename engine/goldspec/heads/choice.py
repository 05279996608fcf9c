"""The choice head, whose answer is one label of the enum."""

from goldspec.config.document import ConfigErrors
from goldspec.config.policy import Policy
from goldspec.heads.categorical import CategoricalHead


class ChoiceHead(CategoricalHead):
    type = "choice"
    description = "(the default) is one label of the enum."

    def validate_labels(self, policy: Policy) -> ConfigErrors:
        yield from super().validate_labels(policy)
        label_count, max_count = len(self.labels), self.config.max_choices
        if label_count > max_count:
            remedy = f"Prune or merge {label_count - max_count}, or raise head.max_choices."
            yield (), f"the enum has {label_count} labels, but a choice takes at most {max_count}. {remedy}"
