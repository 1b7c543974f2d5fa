"""Selects reviewed episodes and exports them for research, de-identified by default."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from isoline.analysis.results import EpisodeKind
from isoline.common.output_ownership import list_manifest_files, stage_output_directory
from isoline.common.value_parsing import parse_option
from isoline.errors import CancelledError, IsolineError
from isoline.recordings.patient_fields import normalize_name
from isoline.recordings.recording import Recording
from isoline.review.exchange.exporting.export_files import MANIFEST_FILE_NAME, PRODUCER, ExportFiles
from isoline.review.exchange.exporting.export_key import save_export_key
from isoline.review.exchange.exporting.export_labels import (
    LabelFilter,
    lacks_measurements,
    measure_labels,
    select_labels,
)
from isoline.review.exchange.exporting.export_waveforms import ClipWriter, ExportFormat, plan_clips
from isoline.review.marks import Verdict
from isoline.review.recording_lookup import find_archived_recording, open_with_review
from isoline.review.store.audit import AuditAction
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording

DECIDED_VERDICTS = (Verdict.CONFIRMED, Verdict.REJECTED, Verdict.UNCERTAIN)


@dataclass(frozen=True)
class ExportSummary:
    directory: Path
    recording_count: int
    episode_count: int
    """One for each reviewer who decided an episode."""
    settled_count: int
    clip_count: int
    unmeasured_count: int
    error_messages: tuple[str, ...]
    """Error messages for recordings whose waveforms could not be written. The tables still list them."""

    def __str__(self) -> str:
        counts = (
            f"Episodes: {self.episode_count:,}. Settled: {self.settled_count:,}. "
            f"Recordings: {self.recording_count:,}."
        )
        clips = f" Waveform files: {self.clip_count:,}." if self.clip_count else ""
        lines = [f"Exported to {self.directory}", counts + clips]
        if self.unmeasured_count:
            lines.append(
                "Without measurements, as ST cannot be read there or the recording cannot be opened: "
                f"{self.unmeasured_count:,}."
            )
        return "\n".join(lines)


def export_reviews(
    store: Store,
    out: str | PathLike[str],
    format: ExportFormat | str = ExportFormat.CSV,
    *,
    recordings: Iterable[StoredRecording | Recording | str | PathLike[str]] | None = None,
    reviewers: Collection[str] = (),
    decisions: Collection[Verdict | str] = (),
    kinds: Collection[EpisodeKind | str] = (),
    whole_recordings: bool = False,
    negative_clips: int = 0,
    identified: bool = False,
    progress: Callable[[float], None] | None = None,
) -> ExportSummary:
    """An empty filter passes everything. `progress(fraction)` may raise `CancelledError`.

    `negative_clips` is the most clips per recording to add from time that is settled as free of ischemia.
    """
    format = parse_option("format", format, ExportFormat)
    if negative_clips < 0 or (negative_clips and (format == ExportFormat.CSV or whole_recordings)):
        raise IsolineError(
            "Negative clips need a count from 0, the format wfdb or edf, and no whole recordings."
        )
    label_filter = LabelFilter(
        _select_reviewer_names(store, reviewers),
        [parse_option("decisions", verdict, Verdict) for verdict in decisions or DECIDED_VERDICTS],
        [parse_option("kinds", kind, EpisodeKind) for kind in kinds or EpisodeKind],
    )
    sources = _find_sources(store, recordings)
    store.studies.check_access("The export", [stored.id for stored, _ in sources])
    selected = [(select_labels(store, stored, label_filter), load) for stored, load in sources]
    selected = [(labels, load) for labels, load in selected if labels.reviewers]
    pseudonyms = store.reviewers.get_pseudonyms()
    exported_pseudonyms = {name: pseudonyms[name] for labels, _ in selected for name in labels.reviewers}
    manifest_path = Path(out, MANIFEST_FILE_NAME)
    list_owned_files = partial(
        list_manifest_files, manifest_path, lambda manifest: manifest.get("producer") == PRODUCER
    )
    problems: dict[str, str] = {}
    unmeasured_count = 0
    with stage_output_directory(manifest_path, list_owned_files) as staging_directory:
        files = ExportFiles(staging_directory, format, identified, pseudonyms)
        writer = ClipWriter(staging_directory, format, exported_pseudonyms)
        for index, (labels, load_recording) in enumerate(selected):
            check_cancelled = partial(progress or (lambda _: None), index / len(selected))
            check_cancelled()
            clips = [] if format == ExportFormat.CSV else plan_clips(labels, whole_recordings, negative_clips)
            clip_entries: list[dict[str, Any]] | None = []
            # A recording that cannot be read loses only its waveforms. A failed write ends the export.
            try:
                if (is_incomplete := lacks_measurements(labels)) or clips:
                    recording = load_recording()
                    labels = measure_labels(labels, recording, check_cancelled) if is_incomplete else labels
                    clip_entries = writer.write_clips(recording, labels, clips, check_cancelled)
            except CancelledError:
                raise
            except IsolineError as error:
                if clips:
                    clip_entries, problems[labels.recording.pseudonym] = None, str(error)
                    for path in staging_directory.glob(f"{labels.recording.pseudonym}*"):
                        path.unlink()
            unmeasured_count += labels.count_unmeasured()
            files.add_recording(labels, clips, clip_entries)
        _check_no_waveforms_lost(Path(out), problems)
        export_id = files.finish(
            {
                "reviewers": sorted(map(files.get_reviewer_label, label_filter.reviewers)),
                "decisions": label_filter.verdicts,
                "kinds": label_filter.kinds,
            }
        )
        save_export_key(store, export_id, exported_pseudonyms)
        detail = f"{format}, {'identified' if identified else 'de-identified'}"
        store.audit.record(AuditAction.EXPORT, *(stored.pseudonym for stored, _ in sources), detail=detail)
    counts = (len(files.rows[f"{name}.csv"]) for name in ("recordings", "episodes", "settled", "clips"))
    recording_count, episode_count, settled_count, clip_count = counts
    return ExportSummary(
        Path(out),
        recording_count,
        episode_count,
        settled_count,
        clip_count,
        unmeasured_count,
        tuple(problems.values()),
    )


def _find_sources(
    store: Store, recordings: Iterable[StoredRecording | Recording | str | PathLike[str]] | None
) -> list[tuple[StoredRecording, Callable[[], Recording]]]:
    """Each recording once, with a function that opens it. A `Recording` made from an array has no file."""
    if recordings is None:
        recordings = store.recordings.list_all(with_decisions=True)
    sources = (_find_source(store, recording) for recording in recordings)
    return list({source[0].id: source for source in sources}.values())


def _find_source(
    store: Store, recording: StoredRecording | Recording | str | PathLike[str]
) -> tuple[StoredRecording, Callable[[], Recording]]:
    if isinstance(recording, StoredRecording):
        return recording, recording.open
    if isinstance(recording, Recording):
        opened, stored = recording, store.recordings.find(recording)
    elif archived := find_archived_recording(store, Path(recording)):
        return archived, archived.open
    else:
        opened, stored = open_with_review(store, Path(recording))
    if stored is None:
        raise IsolineError(f"{opened.path}: this recording has not been reviewed in this workspace.")
    return stored, lambda: opened


def _check_no_waveforms_lost(output_directory: Path, problems: Mapping[str, str]) -> None:
    for pseudonym, error_message in problems.items():
        if any(output_directory.glob(f"{pseudonym}*")):
            raise IsolineError(
                f"{error_message} The earlier export in {output_directory} has waveforms of this recording, "
                "so it was not replaced. Write to another path."
            )


def _select_reviewer_names(store: Store, requested_names: Collection[str]) -> set[str]:
    names = {normalize_name(name): name for name in store.reviewers.list_names()}
    for name in requested_names:
        if normalize_name(name) not in names:
            raise IsolineError(
                f"There is no reviewer {name!r}. Known: {', '.join(names.values()) or 'none'}."
            )
    return {names[normalize_name(name)] for name in requested_names} or set(names.values())
