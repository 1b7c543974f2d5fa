"""The content of a report, independent of how it is rendered."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from isoline.analysis.confirmed_patient import apply_patient
from isoline.analysis.findings.conclusion import Conclusion
from isoline.analysis.findings.severity import MIN_DURATION_FOR_EPISODES_S, Urgency, classify_ischemia
from isoline.analysis.results import Analysis, EpisodeKind
from isoline.recordings.recording import Event, PatientHeader, Recording
from isoline.review.episode_list import build_episode_list, create_candidates
from isoline.review.holter.comparison import Comparison, compare_with_previous, summarize_recording
from isoline.review.holter.diary import load_diary, merge_diary
from isoline.review.holter.finding_marks import ReviewedAnalysis, apply_marks, get_finding, is_urgent_finding
from isoline.review.holter.referral import Referral, load_referral
from isoline.review.mark_measurement import complete_measurements
from isoline.review.marks import Mark, Verdict
from isoline.review.reperfusion import load_reperfusion
from isoline.review.session import ReviewSession
from isoline.review.store.entries import Topic
from isoline.review.store.reports import SignedReport
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording, derive_pseudonym
from isoline.review.study.settled_report import list_settled_marks, uses_settled_labels
from isoline.review.undo_history import UndoHistory
from isoline.risk.assessment import RiskAssessment, assess_risk

VERDICT_LABELS = {
    Verdict.CONFIRMED: "confirmed",
    Verdict.UNCERTAIN: "uncertain",
    Verdict.UNDECIDED: "not reviewed",
}


@dataclass(frozen=True)
class Signature:
    signed_at: datetime
    amendment_reason: str = ""


@dataclass(frozen=True)
class ReportContent:
    recording: Recording
    analysis: ReviewedAnalysis
    marks: tuple[Mark, ...]
    patient: PatientHeader
    patient_confirmed: bool = False
    reviewer: str | None = None
    conclusion: str = ""
    risk: RiskAssessment | None = None
    earlier_versions: tuple[SignedReport, ...] = ()
    signature: Signature | None = None
    """None for a draft."""
    stored: StoredRecording | None = None
    symptoms: tuple[Event, ...] = ()
    """The button presses and the diary's entries."""
    referral: Referral = field(default_factory=Referral)
    omitted_strip_keys: frozenset[str] = frozenset()
    comparison: Comparison | None = None
    is_settled: bool = False
    """If True, `marks` are the readers' settled labels, and only the findings are `reviewer`'s."""

    @property
    def pseudonym(self) -> str:
        return self.stored.pseudonym if self.stored else derive_pseudonym(self.recording.fingerprint)

    @property
    def version(self) -> int:
        return len(self.earlier_versions) + 1

    @property
    def unreviewed_count(self) -> int:
        return sum(mark.verdict == Verdict.UNDECIDED for mark in self.marks)

    @property
    def unreviewed_urgent_count(self) -> int:
        episodes = self.list_ischemic_marks(Verdict.UNDECIDED)
        findings = (mark for mark in self.analysis.finding_marks if mark.verdict == Verdict.UNDECIDED)
        return sum(classify_ischemia(self.analysis, mark) == Urgency.URGENT for mark in episodes) + sum(
            map(is_urgent_finding, findings)
        )

    @property
    def is_patient_named(self) -> bool:
        """A recorder's default number names nobody, so a number alone must have been confirmed."""
        return bool(
            self.patient.name or (self.patient.number and self.patient_confirmed) or self.recording.simulated
        )

    @property
    def age_years(self) -> int | None:
        return self.patient.get_age_years(self.recording.start)

    @property
    def is_too_short(self) -> bool:
        """Too short for trends, as a resting ECG or a watch's recording is."""
        return self.analysis.duration_s < MIN_DURATION_FOR_EPISODES_S and not self.marks

    @property
    def unrejected_marks(self) -> tuple[Mark, ...]:
        return tuple(mark for mark in self.marks if mark.verdict != Verdict.REJECTED)

    def list_ischemic_marks(self, verdict: Verdict) -> list[Mark]:
        """Uncertain episodes count whatever their kind: the doubt is whether they are ischemic."""
        return _list_ischemic_marks(self.marks, verdict)

    @cached_property
    def automatic_conclusion(self) -> Conclusion:
        risk_text = ""
        if self.risk is not None:
            reasons = ", ".join(step.reason for step in self.risk.steps[1:])
            risk_text = f"Risk after reperfusion: {self.risk.stratum}{f' ({reasons})' if reasons else ''}."
        return replace(conclude_review(self.analysis, self.marks, self.symptoms), risk_text=risk_text)

    @property
    def summary(self) -> str:
        return "\n".join(self.automatic_conclusion.paragraphs)


def _list_ischemic_marks(marks: Sequence[Mark], verdict: Verdict) -> list[Mark]:
    return [
        mark
        for mark in marks
        if mark.verdict == verdict and (mark.kind == EpisodeKind.ISCHEMIC or verdict == Verdict.UNCERTAIN)
    ]


def conclude_review(
    analysis: ReviewedAnalysis, marks: Sequence[Mark], symptoms: Sequence[Event] = ()
) -> Conclusion:
    """`marks` are the ST episodes. Those that are undecided or uncertain count as found."""
    by_label = {label: _list_ischemic_marks(marks, verdict) for verdict, label in VERDICT_LABELS.items()}
    ischemic = [replace(mark, kind=EpisodeKind.ISCHEMIC) for group in by_label.values() for mark in group]
    kinds = (mark.kind if mark.verdict == Verdict.UNDECIDED else mark.decided_kind for mark in marks)
    mimics = [
        replace(mark, kind=kind)
        for mark, kind in zip(marks, kinds, strict=True)
        if kind and kind != EpisodeKind.ISCHEMIC
    ]
    review_text = ", ".join(f"{len(group):,} {label}" for label, group in by_label.items() if group)
    is_accepted = any(mark.verdict != Verdict.UNDECIDED for mark in ischemic)
    return Conclusion(
        analysis,
        ischemic,
        mimics,
        symptoms,
        review_text,
        has_accepted_ischemia=is_accepted,
        confirmed_findings=frozenset(
            get_finding(mark) for mark in analysis.finding_marks if mark.verdict == Verdict.CONFIRMED
        ),
    )


def update_summary(store: Store, recording_id: int, analysis: Analysis) -> None:
    """Stores the urgency and figures as the latest reviewer's decisions leave them."""
    reviewer = next(iter(store.reviewers.list_for_recording(recording_id)), "")
    marks = UndoHistory.from_decisions(store.decisions.list_history(recording_id, reviewer)).marks.values()
    episodes = build_episode_list(
        (mark for mark in marks if mark.is_episode), create_candidates(analysis.episodes)
    )
    store.summaries.save(
        recording_id, summarize_recording(conclude_review(apply_marks(analysis, marks), episodes))
    )


def build_report_content(
    store: Store,
    recording: Recording,
    analysis: Analysis,
    reviewer: str | None = None,
    *,
    settled: bool = False,
) -> ReportContent:
    """`reviewer` defaults to the recording's latest reviewer, and must not be in blind mode. Writes nothing.

    The candidates are those at the model's default threshold, whatever the window shows. The episodes are
    the settled labels if `settled` is True, or if that has been chosen for the recording.
    """
    marks = tuple(create_candidates(analysis.episodes))
    presses = tuple(event for event in recording.events if event.is_button_press)
    if (stored := store.recordings.find(recording)) is None:
        return ReportContent(recording, apply_marks(analysis, ()), marks, recording.patient, symptoms=presses)
    saved_marks: list[Mark] = []
    store.studies.check_access("The report", [stored.id])
    names = store.reviewers.list_for_recording(stored.id)
    if settled := settled or uses_settled_labels(store, stored.id):
        names = [name for name in names if store.studies.get_visibility(name, stored.id).shows_everything]
    if reviewer := reviewer or next(iter(names), None):
        session = ReviewSession(store, stored, reviewer)
        session.visibility.check_report_access()
        session.set_candidates(analysis.episodes)
        marks = tuple(complete_measurements(mark, analysis) for mark in session.episodes)
        saved_marks = session.saved_marks
    if settled:
        marks = list_settled_marks(store, stored, analysis)
    analysis = apply_patient(analysis, recording, stored.patient)
    if stored.signal_note:
        recording = replace(recording, notes=(stored.signal_note, *recording.notes))
    reperfusion = load_reperfusion(store, stored.id)
    content = ReportContent(
        recording,
        apply_marks(analysis, saved_marks),
        marks,
        stored.patient,
        stored.patient_confirmed,
        reviewer,
        risk=assess_risk(analysis, reperfusion) if reperfusion else None,
        earlier_versions=tuple(store.reports.list_versions(stored.id)),
        stored=stored,
        is_settled=settled,
        symptoms=merge_diary(presses, load_diary(store, stored.id)),
        referral=load_referral(store, stored.id),
        omitted_strip_keys=frozenset(
            (store.entries.get(stored.id, Topic.OMITTED_STRIPS) or {}).get("keys", ())
        ),
    )
    content = replace(content, comparison=compare_with_previous(store, stored, content.automatic_conclusion))
    if saved := store.entries.get(stored.id, Topic.CONCLUSION):
        return replace(content, conclusion=saved["text"].replace(saved["summary"], content.summary))
    return content


def save_conclusion(session: ReviewSession, text: str, summary: str) -> None:
    """Also stores the current `summary`, so that a quotation of it in `text` can be updated later."""
    entry = {"text": text.strip(), "summary": summary} if text.strip() else None
    session.store.entries.save(session.recording.id, Topic.CONCLUSION, entry, session.reviewer)


def save_omitted_strips(session: ReviewSession, keys: frozenset[str]) -> None:
    entry = {"keys": sorted(keys)} if keys else None
    session.store.entries.save(session.recording.id, Topic.OMITTED_STRIPS, entry, session.reviewer)
