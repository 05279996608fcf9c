"""Exporters of fixtures to other tools, and readers of those tools' logs."""

from goldspec.integrations import frameit, huggingface, inspect_ai, lm_eval, typevet

EXPORTS = {
    "huggingface": huggingface.EXPORTER,
    "inspect": inspect_ai.EXPORTER,
    "lm-eval": lm_eval.EXPORTER,
    "typevet": typevet.EXPORTER,
    "frameit": frameit.EXPORTER,
}
