"""Selects the labels that retraining uses, and divides their patients into folds for cross-validation."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from isoline.analysis.model.bundle import Bundle
from isoline.common.formatting import format_count
from isoline.errors import IsolineError
from isoline.review.labels import SettledLabels, all_settled_labels
from isoline.review.scoring.cases import select_available_labels
from isoline.review.scoring.training_overlap import RETRAINING_SOURCE, find_training_sources
from isoline.review.store.store import Store

FOLD_COUNT = 3
Log = Callable[[str], object]


class InsufficientDataError(IsolineError):
    pass


class LabelCounts(NamedTuple):
    ischemic_patients: int
    episodes: int
    negative_s: float

    @classmethod
    def from_labels(cls, labels: Sequence[SettledLabels]) -> "LabelCounts":
        return cls(
            len({item.recording.patient.id for item in labels if item.episodes}),
            sum(len(item.episodes) for item in labels),
            sum(item.negative.duration_s for item in labels),
        )

    def reaches(self, minimum: "LabelCounts") -> bool:
        return all(value >= limit for value, limit in zip(self, minimum, strict=True))

    def __str__(self) -> str:
        return (
            f"{format_count(self.episodes, 'confirmed ischemic episode')} in "
            f"{format_count(self.ischemic_patients, 'patient')}, and {self.negative_s / 60:,.0f} minutes "
            "rejected or read as clear"
        )


MIN_TOTAL = LabelCounts(ischemic_patients=4, episodes=10, negative_s=1200.0)
MIN_NEW = LabelCounts(ischemic_patients=2, episodes=5, negative_s=600.0)
"""Of the patients on whom the current model was not retrained, since only those can judge a candidate."""


def load_real_labels(store: Store, log: Log) -> list[SettledLabels]:
    """The settled labels of the recordings that are not simulated and can be opened."""
    real = [item for item in all_settled_labels(store) if not item.recording.simulated]
    return select_available_labels(real, log)


def find_retrained_patients(
    store: Store, bundle: Bundle, labels: Sequence[SettledLabels], log: Log
) -> set[int]:
    """Returns the ids of the patients on whom `bundle` was retrained, and logs its public subjects."""
    sources = find_training_sources(bundle, store.recordings.list_all())
    retrained_ids = {patient_id for patient_id, source in sources.items() if source == RETRAINING_SOURCE}
    if public_ids := {item.recording.patient.id for item in labels} & sources.keys() - retrained_ids:
        log(
            f"Warning: {bundle.info.name} was trained on the public records of "
            f"{format_count(len(public_ids), 'patient')} here, so it scores too well on them."
        )
    return retrained_ids


def assign_folds(labels: Sequence[SettledLabels], retrained_ids: Collection[int]) -> list[set[int]]:
    """Returns each fold's patient ids. Those in `retrained_ids` are in no fold, so they are never scored.

    Patients are ranked by episode count and dealt out in turn, so that the folds are alike.
    """
    new = [item for item in labels if item.recording.patient.id not in retrained_ids]
    for selected, minimum, scope in ((labels, MIN_TOTAL, ""), (new, MIN_NEW, " from new patients")):
        if not (counts := LabelCounts.from_labels(selected)).reaches(minimum):
            raise InsufficientDataError(
                f"There is too little data to retrain. It takes {minimum}{scope}. There are {counts}."
            )
    episode_counts: Counter[int] = Counter()
    for item in sorted(new, key=lambda item: item.recording.fingerprint):
        episode_counts[item.recording.patient.id] += len(item.episodes)
    ranked = [patient_id for patient_id, _ in episode_counts.most_common()]
    return [set(ranked[fold::FOLD_COUNT]) for fold in range(min(FOLD_COUNT, len(ranked)))]


def describe_labels(labels: Sequence[SettledLabels]) -> str:
    patient_count, counts = (
        len({item.recording.patient.id for item in labels}),
        LabelCounts.from_labels(labels),
    )
    return (
        f"{format_count(patient_count, 'patient')} ({counts.ischemic_patients} with ischemia), "
        f"{format_count(counts.episodes, 'episode')}, {counts.negative_s / 3600:.1f} h negative"
    )
