"""Imports external labels as one reviewer's decisions, in one step per recording that can be undone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from isoline.common.csv_tables import Table
from isoline.common.formatting import format_clock_time
from isoline.common.intervals import TimeSet, get_episode_times
from isoline.common.value_parsing import parse_option
from isoline.errors import IsolineError
from isoline.recordings.patient_fields import normalize_name
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import Recording
from isoline.review.exchange.import_recordings import ImportTarget, TargetFinder, check_import_access
from isoline.review.exchange.label_files import LabelFile, is_label_table, read_annotations
from isoline.review.exchange.label_tables.columns import convert_frame_to_table, read_label_table
from isoline.review.exchange.label_tables.recording_names import RecordingNames
from isoline.review.exchange.label_tables.rows import convert_rows, describe_reading
from isoline.review.exchange.label_tables.times import TimeBase, infer_time_base
from isoline.review.marks import Action, Change, Mark, Source, Verdict
from isoline.review.store.store import Store

if TYPE_CHECKING:
    from pandas import DataFrame


class MultipleReviewersError(IsolineError):
    def __init__(self, path: Path, names: list[str]) -> None:
        listed_names = ", ".join(names) or "no named reviewer"
        super().__init__(
            f"{path}: holds the labels of {listed_names}. Select one reviewer with --from-reviewer."
        )
        self.names = names


@dataclass(frozen=True)
class RecordingImport:
    """What an import does to one recording."""

    recording: Recording
    episodes: tuple[Mark, ...]
    clear_s: float
    changes: tuple[Change, ...]
    """Empty if the reviewer has these labels already."""
    counts: dict[str, int]
    """What was left out or replaced, by its description."""


@dataclass(frozen=True, repr=False)
class ImportSummary:
    recordings: tuple[RecordingImport, ...]
    notes: tuple[str, ...]
    """What was assumed, left out or replaced, in sentences."""
    dry_run: bool

    @property
    def episodes(self) -> tuple[Mark, ...]:
        return tuple(chain(*(result.episodes for result in self.recordings)))

    @property
    def clear_s(self) -> float:
        return sum(result.clear_s for result in self.recordings)

    def describe_changes(self) -> Iterator[str]:
        """A line for each mark that is added or removed."""
        for result in self.recordings:
            for change in sorted(result.changes, key=lambda change: change.mark.span):
                mark, start = change.mark, result.recording.clock_start
                label = mark.verdict if mark.verdict == Verdict.CLEAR else f"{mark.verdict} {mark.kind}"
                yield (
                    f"{result.recording.path.name}: {'remove' if change.removed else 'add'} {label}, "
                    f"{mark.onset_s:.1f} to {mark.offset_s:.1f} s ({format_clock_time(start, mark.onset_s)})"
                )

    def __repr__(self) -> str:
        ischemic_count = sum(mark.is_confirmed_ischemia for mark in self.episodes)
        verb = "to import" if self.dry_run else "imported"
        lines = [f"Episodes {verb}: {len(self.episodes)} ({ischemic_count} confirmed ischemic)."]
        if len(self.recordings) > 1:
            lines.append(f"Recordings: {len(self.recordings):,}.")
        if self.clear_s:
            lines.append(f"Marked as read, no ischemia: {self.clear_s / 3600:.1f} h.")
        lines += self.notes
        if not any(result.changes for result in self.recordings):
            lines.append("No label changes: the reviewer has these already.")
        return "\n".join([*lines, "This was a dry run. Nothing was saved."] if self.dry_run else lines)


def import_labels(
    store: Store,
    recording: Recording | str | PathLike[str] | Iterable[Recording | str | PathLike[str]] | None,
    labels: "str | PathLike[str] | DataFrame",
    reviewer: str,
    *,
    complete: bool = False,
    patient_number: str | None = None,
    from_reviewer: str | None = None,
    times: TimeBase | str | None = None,
    options: ReadOptions | None = None,
    dry_run: bool = False,
) -> ImportSummary:
    """Saves nothing unless all of the labels are valid. Importing them again changes nothing.

    For a table that names its recordings, `recording` may be several, a directory, or None for all of them.
    `complete` marks all other readable time as clear. `from_reviewer` selects one reviewer's labels from a
    file that holds several. `times` says whether 14:32:10 is a "clock" or an "elapsed" time.
    """
    if not normalize_name(reviewer):
        raise IsolineError("A reviewer needs a name.")
    time_base = parse_option("times", times, TimeBase) if times else None
    table: Table | None
    if isinstance(labels, str | PathLike):
        path = Path(labels)
        table = read_label_table(path) if is_label_table(path) else None
    else:
        table = convert_frame_to_table(labels)
        path = table.path
    names = None if table is None else RecordingNames(table)
    sources = [recording] if isinstance(recording, Recording | str | PathLike) else recording or ()
    targets = TargetFinder(store, options, dry_run, names if names and names.names else None).find_targets(
        [source if isinstance(source, Recording) else Path(source) for source in sources]
    )
    check_import_access(store, reviewer, [target.stored.id for target in targets if target.stored])
    if patient_number and len(targets) > 1:
        raise IsolineError(f"--patient applies to one recording, but there are {len(targets)}.")
    notes: list[str]
    if names is None:
        label_files, notes = [read_annotations(path, targets[0].recording)], []
    else:
        label_files, notes = _convert_table(names, targets, time_base, patient_number)

    results = [
        _plan_import(store, target, label_file, selected, path, reviewer, complete)
        for target, label_file, selected in zip(
            targets, label_files, _select_reviewer_labels(path, label_files, from_reviewer), strict=True
        )
        if selected is not None
    ]
    counts: Counter[str] = sum((Counter(result.counts) for result in results), Counter())
    notes = [*(f"{text}: {count}." for text, count in counts.items()), *notes, *label_files[0].notes]
    if not dry_run:
        notes += _save_imports(store, results, reviewer, patient_number)
    return ImportSummary(tuple(results), tuple(notes), dry_run)


def _convert_table(
    names: RecordingNames,
    targets: Sequence[ImportTarget],
    time_base: TimeBase | None,
    patient_number: str | None,
) -> tuple[list[LabelFile], list[str]]:
    """Returns each target's labels, and the notes on the whole table."""
    table = names.table
    rows_by_target = [names.select_rows(target.names) for target in targets]
    recordings = [target.recording for target in targets]
    time_base = time_base or infer_time_base(table, list(zip(recordings, rows_by_target, strict=True)))
    label_files = []
    for target, rows in zip(targets, rows_by_target, strict=True):
        stored_number = target.stored.patient.number if target.stored else None
        numbers = list(filter(None, (patient_number, target.recording.patient.number, stored_number)))
        label_files.append(convert_rows(table, rows, target.recording, time_base, numbers))
    selected_rows = list(chain(*rows_by_target))
    notes = describe_reading(table, selected_rows, time_base)
    if other_count := len(table) - len(selected_rows):
        notes.append(f"Rows of other recordings, left out: {other_count}.")
    return label_files, notes


def _select_reviewer_labels(
    path: Path, label_files: Sequence[LabelFile], reviewer: str | None
) -> list[list[Change] | None]:
    """For each of `label_files`; None where `reviewer` has none, so that it is not marked as clear."""
    names = {normalize_name(name): name for file in label_files for name in file.labels if name}
    if (normalize_name(reviewer) not in names) if reviewer else len(names) > 1:
        raise MultipleReviewersError(path, sorted(names.values()))
    if not reviewer:
        return [list(chain(*file.labels.values())) for file in label_files]
    if any("" in file.labels for file in label_files) and len(names) > 1:
        raise IsolineError(f"{path}: holds the labels of several reviewers, and some that name none.")
    accepted_names = ("", normalize_name(reviewer))
    return [
        list(
            chain(*(labels for name, labels in file.labels.items() if normalize_name(name) in accepted_names))
        )
        or None
        for file in label_files
    ]


def _plan_import(
    store: Store,
    target: ImportTarget,
    label_file: LabelFile,
    file_labels: Sequence[Change],
    path: Path,
    reviewer: str,
    complete: bool,
) -> RecordingImport:
    """Writes nothing."""
    recording, duration_s = target.recording, target.recording.duration_s
    labels = [_clip_label(label, duration_s) for label in file_labels if label.mark.onset_s < duration_s]
    if label_file.is_table and 2 * len(labels) < len(file_labels):
        raise IsolineError(
            f"{path}: {len(file_labels) - len(labels)} of {len(file_labels)} onsets lie past the end of "
            f"{recording.path.name} ({duration_s:.0f} s). Times must be seconds from the start "
            "of this recording, or clock times with --times clock."
        )
    labels = _merge_overlapping_labels(labels)
    episodes = [label.mark for label in labels if label.mark.verdict != Verdict.CLEAR]
    signal = TimeSet([(0.0, duration_s)]) - TimeSet(recording.gaps_s)
    if complete:
        annotated = signal & TimeSet([(0.0, min(label_file.end_s, duration_s))])
        is_blind = bool(labels) and all(label.blind for label in labels)
        labels = [label for label in labels if label.mark.verdict != Verdict.CLEAR] + [
            Change(Mark.create_clear(*span, Source.IMPORT), blind=is_blind)
            for span in annotated - label_file.unreadable - TimeSet.from_episodes(episodes)
        ]
    imported = {label.mark.key: label for label in map(_assign_import_key, labels)}

    current = store.decisions.get_current_decisions(target.stored.id, reviewer) if target.stored else {}
    existing = {
        decision.mark.key: Change(decision.mark, blind=decision.blind)
        for decision in chain(*current.values())
    }
    other_marks = [label.mark for key, label in existing.items() if key not in imported]
    onsets_s, _, offsets_s = get_episode_times(other_marks).T
    overlaps = TimeSet.from_episodes(episodes).measure_fraction(onsets_s, offsets_s)
    replaced = [
        mark
        for mark, overlap in zip(other_marks, overlaps, strict=True)
        if (complete and mark.source == Source.IMPORT) or (overlap > 0 and mark.verdict != Verdict.CLEAR)
    ]
    changes = [label for key, label in imported.items() if label != existing.get(key)]
    counts = {
        "Left out, as they begin after the recording's end": sum(
            label.mark.onset_s >= duration_s for label in file_labels
        ),
        "Mostly over missing signal, where labels are never used for training": int(
            (~signal.covers_half(episodes)).sum()
        ),
        "Axis-shift and conduction marks left out, as they have no length": label_file.point_mark_count,
        f"Earlier episodes of {reviewer} replaced, and kept in the history": sum(
            mark.verdict != Verdict.CLEAR for mark in replaced
        ),
    }
    clear = TimeSet.from_episodes(label.mark for label in labels if label.mark.verdict == Verdict.CLEAR)
    changes += [Change(mark, removed=True) for mark in replaced]
    return RecordingImport(recording, tuple(episodes), clear.duration_s, tuple(changes), counts)


def _save_imports(
    store: Store, results: Sequence[RecordingImport], reviewer: str, patient_number: str | None
) -> list[str]:
    """Returns the notes on recordings whose signal has changed."""
    store.back_up_current_state()
    made_at, notes = datetime.now(UTC), []
    for result in results:
        stored = store.recordings.register(result.recording, reviewer)
        if patient_number:
            store.patients.confirm(stored.id, replace(stored.patient, number=patient_number), reviewer)
        if result.changes:
            store.decisions.append(stored.id, reviewer, Action.IMPORT, result.changes, made_at=made_at)
        if stored.signal_note:
            notes.append(f"{stored.path.name}: {stored.signal_note}")
    return notes


def _clip_label(label: Change, duration_s: float) -> Change:
    mark = label.mark
    extremum_s, offset_s = min(mark.extremum_s, duration_s), min(mark.offset_s, duration_s)
    return replace(label, mark=replace(mark, extremum_s=extremum_s, offset_s=offset_s))


def _merge_overlapping_labels(labels: Sequence[Change]) -> list[Change]:
    """Confirmed rows of one kind that overlap, such as a row for each lead, are one episode."""

    def get_class(label: Change) -> tuple[str, str, bool]:
        return label.mark.verdict, label.mark.kind, label.mark.adjudicates

    merged: list[Change] = []
    for label in sorted(labels, key=lambda label: (get_class(label), label.mark.span)):
        if (
            merged
            and label.mark.verdict == Verdict.CONFIRMED
            and get_class(label) == get_class(merged[-1])
            and label.mark.onset_s < merged[-1].mark.offset_s
        ):
            is_blind = label.blind and merged[-1].blind
            merged[-1] = Change(_merge_marks(merged[-1].mark, label.mark), blind=is_blind)
        else:
            merged.append(label)
    return sorted(merged, key=lambda label: label.mark.span)


def _merge_marks(first: Mark, second: Mark) -> Mark:
    most_deviated = second if abs(second.peak_uv) > abs(first.peak_uv) else first
    return replace(
        most_deviated,
        onset_s=first.onset_s,
        offset_s=max(first.offset_s, second.offset_s),
        leads=tuple(dict.fromkeys((*most_deviated.leads, *first.leads, *second.leads))),
        comment="\n".join(dict.fromkeys(filter(None, (first.comment, second.comment)))),
        replaces=(*first.replaces, *second.replaces),
    )


def _assign_import_key(label: Change) -> Change:
    mark = label.mark
    key = f"import {mark.verdict} {mark.kind} {mark.onset_s:.3f} {mark.offset_s:.3f}"
    return replace(label, mark=replace(mark, key=f"{key} adjudication" if mark.adjudicates else key))
