"""Prints the policy reference from the definitions of the keys, stages, modes and exports.

python docs/make_policy_page.py > docs/policy.md
"""

import sys
from pathlib import Path

from goldspec.config.field_types import get_field_annotations, inspect_annotation
from goldspec.integrations import EXPORTS
from goldspec.stages import REASONS, STAGES
from goldspec.stages.modes import MODES
from goldspec.text.rendering import render_template
from goldspec.workflows.policy_model import build_policy_model


def describe_keys(model):
    """Return each key's description, and those of its own keys if it has a model."""
    keys = {}
    for key, annotation in get_field_annotations(model).items():
        accepted = inspect_annotation(annotation)
        inner_model = accepted.model or inspect_annotation(accepted.item).model
        keys[key] = {"description": model.model_fields[key].description}
        keys[key] |= {"properties": describe_keys(inner_model)} if inner_model else {}
    return keys


if __name__ == "__main__":
    context = {
        "keys": describe_keys(build_policy_model()),
        "stages": [
            {
                "key": stage.key,
                "about": stage.description,
                "reasons": list(stage.reasons),
                "default": stage.default,
            }
            for stage in STAGES
        ],
        "modes": {name: mode.description for name, mode in MODES.items()},
        "reasons": REASONS,
        "exports": {name: export.description for name, export in EXPORTS.items()},
    }
    sys.stdout.buffer.write(render_template(Path(__file__).with_name("policy.md.j2"), context).encode())
