"""Find wrong labels by coding rate reduction."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelaudit.coding.held_out import held_out_rate_reduction as held_out_rate_reduction
    from labelaudit.coding.net_rate import net_rate_clusters as net_rate_clusters
    from labelaudit.coding.net_rate import net_rate_reduction as net_rate_reduction
    from labelaudit.coding.net_rate import net_rate_samples as net_rate_samples
    from labelaudit.coding.rates import coding_rate as coding_rate
    from labelaudit.coding.rates import move_gains as move_gains
    from labelaudit.coding.rates import rate_reduction as rate_reduction
    from labelaudit.estimators.auditor import RateReductionAuditor as RateReductionAuditor
    from labelaudit.estimators.clean_classifier import CleanClassifier as CleanClassifier
    from labelaudit.estimators.cleaning import LabelCleaner as LabelCleaner
    from labelaudit.estimators.scorer import RateReductionScorer as RateReductionScorer
    from labelaudit.report.curves import NetRateDisplay as NetRateDisplay
    from labelaudit.report.curves import RateReductionDisplay as RateReductionDisplay
    from labelaudit.report.plots import NoiseMatrixDisplay as NoiseMatrixDisplay
    from labelaudit.report.plots import RowMapDisplay as RowMapDisplay
    from labelaudit.report.plots import SuspicionDisplay as SuspicionDisplay
    from labelaudit.tables.auditing import audit as audit
    from labelaudit.tables.corrections import apply_decisions as apply_decisions
    from labelaudit.tables.result import Audit as Audit

__version__ = "0.1.0"

# Names load on first use, so that `labelaudit --help` does not wait for scikit-learn.
_HOMES = {
    "RateReductionAuditor": "estimators.auditor",
    "apply_decisions": "tables.corrections",
    "audit": "tables.auditing",
    "Audit": "tables.result",
    "coding_rate": "coding.rates",
    "move_gains": "coding.rates",
    "rate_reduction": "coding.rates",
    "held_out_rate_reduction": "coding.held_out",
    "CleanClassifier": "estimators.clean_classifier",
    "LabelCleaner": "estimators.cleaning",
    "RateReductionScorer": "estimators.scorer",
    "net_rate_clusters": "coding.net_rate",
    "net_rate_reduction": "coding.net_rate",
    "net_rate_samples": "coding.net_rate",
    "NetRateDisplay": "report.curves",
    "RateReductionDisplay": "report.curves",
    "NoiseMatrixDisplay": "report.plots",
    "RowMapDisplay": "report.plots",
    "SuspicionDisplay": "report.plots",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'labelaudit' has no attribute {name!r}")
    return getattr(import_module(f"labelaudit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
