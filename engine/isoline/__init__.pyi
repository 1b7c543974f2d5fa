"""The names that `__init__.py` loads on first use, for type checkers and editors."""

from isoline.analysis.results import Analysis as Analysis
from isoline.api.analysis import analyze as analyze
from isoline.api.analysis import analyze_cohort as analyze_cohort
from isoline.api.analysis import explain as explain
from isoline.api.arrays import recording_from_array as recording_from_array
from isoline.errors import IsolineError as IsolineError
from isoline.recordings.audited_opening import open_recording as open_recording
from isoline.recordings.read_options import ReadOptions as ReadOptions
from isoline.recordings.recording import Recording as Recording
from isoline.review.agreement import measure_agreement as measure_agreement
from isoline.review.exchange.exporting.export import export_reviews as export_reviews
from isoline.review.exchange.exporting.export_key import read_export_key as read_export_key
from isoline.review.exchange.import_undo import undo_import as undo_import
from isoline.review.exchange.label_import import import_labels as import_labels
from isoline.review.scoring.store_scoring import score_model as score_model
from isoline.review.session import ReviewSession as ReviewSession
from isoline.review.store.store import Store as Store
from isoline.risk.assessment import assess_risk as assess_risk
from isoline.risk.assessment import estimate_risk as estimate_risk
from isoline.risk.covariates import Covariates as Covariates
from isoline.risk.reperfusion_entry import Reperfusion as Reperfusion

__version__: str
