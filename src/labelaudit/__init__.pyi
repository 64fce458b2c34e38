from .auditing.pipeline import audit as audit
from .auditing.result import Audit as Audit
from .estimators.auditor import RateReductionAuditor as RateReductionAuditor
from .estimators.clean_classifier import CleanClassifier as CleanClassifier
from .estimators.clean_regressor import CleanRegressor as CleanRegressor
from .estimators.cleaning import LabelCleaner as LabelCleaner
from .estimators.scorer import RateReductionScorer as RateReductionScorer
from .estimators.value_auditors import MultiLabelAuditor as MultiLabelAuditor
from .estimators.value_auditors import RegressionAuditor as RegressionAuditor
from .metrics.clustering.net_rate import net_rate_clusters as net_rate_clusters
from .metrics.clustering.net_rate import net_rate_reduction as net_rate_reduction
from .metrics.clustering.net_rate import net_rate_samples as net_rate_samples
from .metrics.held_out import held_out_rate_reduction as held_out_rate_reduction
from .metrics.rates import coding_rate as coding_rate
from .metrics.rates import move_gains as move_gains
from .metrics.rates import rate_reduction as rate_reduction
from .report.plots import NoiseMatrixDisplay as NoiseMatrixDisplay
from .report.plots import RowMapDisplay as RowMapDisplay
from .report.plots import SuspicionDisplay as SuspicionDisplay
from .report.rate_plots import NetRateDisplay as NetRateDisplay
from .report.rate_plots import RateReductionDisplay as RateReductionDisplay
from .review.corrections import apply_decisions as apply_decisions

__version__: str
