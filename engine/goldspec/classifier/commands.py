"""`baseline` and `predict`."""

from typing import TYPE_CHECKING

from goldspec.errors import GoldspecError, require_extra
from goldspec.evaluation.results import Result
from goldspec.workflows.loader import PolicyLike
from goldspec.workflows.scoring import score
from goldspec.workflows.staleness import OutputDirectory, open_current_build

if TYPE_CHECKING:
    from goldspec.classifier.training import MultiheadPredictResult, PredictResult


def baseline(
    policy: PolicyLike, out: OutputDirectory = "generated", split: str | None = None, head: str | None = None
) -> Result:
    """Train the baseline on the train split, save it with its predictions, and return their score.

    Args:
        policy: A built policy.
        out: The output directory of the build.
        split: The split to score. Default: `test`, or the only held-out split.
        head: The name of the only head to train. Default: every head.
    """
    require_extra("baseline", "sklearn")
    from goldspec.classifier.training import train_and_predict

    policy, build = open_current_build(policy, out)
    split, caps = build.resolve_split(split), policy.get("cap", {})
    predictions = train_and_predict(
        build.select_head(head), split, undo_cap="train" in caps and split not in caps
    )
    return score(policy, predictions, split=split, out=out, head=head)


def predict(
    policy: PolicyLike, *texts: str, out: OutputDirectory = "generated", head: str | None = None
) -> "PredictResult | MultiheadPredictResult":
    """Return the saved baseline's prediction for each of `texts`, and for several, their mean as `tone`.

    Args:
        policy: A built policy, for which `baseline` has run.
        texts: The texts to classify.
        out: The output directory of the build.
        head: The name of the only head to predict. Default: every head, each under `heads.<name>`.
    """
    require_extra("baseline", "sklearn")
    from goldspec.classifier.training import predict_texts

    if not texts or not all(text.strip() for text in texts):
        raise GoldspecError("predict needs one or more texts, none of them blank.")
    policy, build = open_current_build(policy, out)
    build, groups = build.select_head(head), policy.config.baseline.groups
    if build.is_multihead:
        return {
            "heads": {name: predict_texts(build.select_head(name), texts, groups) for name in build.heads}
        }
    return predict_texts(build, texts, groups)
