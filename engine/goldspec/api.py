"""The public names. Each is imported on first use, so that `goldspec --help` does not load Polars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from goldspec.keywords import to_public

if TYPE_CHECKING:
    from goldspec.analysis.diff import diff
    from goldspec.analysis.explain import explain
    from goldspec.analysis.review import review
    from goldspec.classifier.commands import baseline, predict
    from goldspec.config.policy import Policy
    from goldspec.errors import GoldspecError
    from goldspec.inference.command import run
    from goldspec.scaffold.command import init
    from goldspec.workflows.conversion import Conversion, convert
    from goldspec.workflows.gate import gate
    from goldspec.workflows.loader import bundled, load
    from goldspec.workflows.maintenance import check, docs, schema
    from goldspec.workflows.policy_model import policy_schema
    from goldspec.workflows.scoring import compare, score, score_rows

__all__ = [
    "Conversion",
    "GoldspecError",
    "Policy",
    "baseline",
    "bundled",
    "check",
    "compare",
    "convert",
    "diff",
    "docs",
    "explain",
    "gate",
    "init",
    "load",
    "policy_schema",
    "predict",
    "review",
    "run",
    "schema",
    "score",
    "score_rows",
]

_NAMES_BY_MODULE = {
    "analysis.diff": ["diff"],
    "analysis.explain": ["explain"],
    "analysis.review": ["review"],
    "classifier.commands": ["baseline", "predict"],
    "config.policy": ["Policy"],
    "errors": ["GoldspecError"],
    "inference.command": ["run"],
    "scaffold.command": ["init"],
    "workflows.conversion": ["Conversion", "convert"],
    "workflows.gate": ["gate"],
    "workflows.loader": ["bundled", "load"],
    "workflows.policy_model": ["policy_schema"],
    "workflows.maintenance": ["check", "docs", "schema"],
    "workflows.scoring": ["compare", "score", "score_rows"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return to_public(getattr(import_module(f"goldspec.{module}"), name))
    raise AttributeError(f"module 'goldspec' has no attribute {name!r}")
