"""Finds and opens the recordings that labels are imported onto."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from isoline.common.file_reading import translate_read_errors
from isoline.errors import IsolineError
from isoline.pseudonyms import derive_pseudonym
from isoline.recordings.discovery import find_recordings
from isoline.recordings.loader import open_recording, resolve_recording_path
from isoline.recordings.patient_fields import normalize_name
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import Recording
from isoline.review.exchange.label_tables.columns import get_title
from isoline.review.exchange.label_tables.recording_names import RecordingNames, matches_directories
from isoline.review.recording_lookup import open_with_review
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording

_PSEUDONYM = re.compile(r"R[0-9a-f]{10}", re.IGNORECASE)


@dataclass(frozen=True)
class ImportTarget:
    recording: Recording
    stored: StoredRecording | None
    names: Sequence[str] = ()
    """How the table's `recording` column spells it."""

    @property
    def pseudonym(self) -> str:
        return self.stored.pseudonym if self.stored else derive_pseudonym(self.recording.fingerprint)


@dataclass(frozen=True)
class TargetFinder:
    store: Store
    options: ReadOptions | None
    dry_run: bool
    names: RecordingNames | None
    """None unless the labels are a table that names recordings."""

    def find_targets(self, sources: Sequence[Recording | Path]) -> list[ImportTarget]:
        """Of `sources`, those that the table names; without `sources`, all that it names."""
        if (names := self.names) is None:
            if len(sources) != 1:
                raise IsolineError(
                    f"These labels do not name their recordings, so give exactly one, not {len(sources)}."
                )
            return [self._open(sources[0])]
        if self.options and self.options.start and len(sources) != 1:
            raise IsolineError("--start applies to one recording, so give exactly one.")
        sources = sources or list(_locate_named_files(self.store, names))
        opened = [target for source in sources for target in self._open_members(source, names)]
        targets = _assign_names(list({t.recording.path.resolve(): t for t in opened}.values()), names)
        if not targets:
            raise names.create_error(
                f"these labels are for other recordings, such as {min(names.names)!r}. Its column "
                f"{get_title(names.table, 'recording')} names neither {opened[0].recording.path.stem} "
                f"nor its pseudonym {opened[0].pseudonym}"
            )
        return targets

    def _open(self, source: Recording | Path) -> ImportTarget:
        if isinstance(source, Recording) or self.dry_run:
            recording = source if isinstance(source, Recording) else open_recording(source, self.options)
            stored = self.store.recordings.find(recording)
        else:
            recording, stored = open_with_review(self.store, source, self.options)
        aliases = [ImportTarget(recording, stored).pseudonym, *(path.name for path in recording.files)]
        names = self.names.find_names(recording.path, aliases) if self.names else ()
        return ImportTarget(recording, stored, names)

    def _open_members(self, source: Recording | Path, names: RecordingNames) -> list[ImportTarget]:
        """A directory is one recording if the table names it, or names none of its files."""
        if isinstance(source, Recording) or not source.is_dir() or names.find_names(source.resolve()):
            return [self._open(source)]
        with translate_read_errors(source):
            paths = find_recordings(source).recordings
        has_pseudonyms = any(map(_PSEUDONYM.fullmatch, names.names))
        members = [
            self._open(path)
            for path in paths
            if names.find_names(path) or (has_pseudonyms and self._is_named_by_pseudonym(path, names))
        ]
        return members or [self._open(source)]

    def _is_named_by_pseudonym(self, path: Path, names: RecordingNames) -> bool:
        with suppress(IsolineError):
            fingerprint = open_recording(path, self.options).fingerprint
            return bool(names.find_names(path, [derive_pseudonym(fingerprint)]))
        return False


def check_import_access(store: Store, reviewer: str, recording_ids: Sequence[int]) -> None:
    """A blind reader may import only as themselves, since the summary shows the marks that are replaced."""
    if normalize_name(reviewer) != normalize_name(store.reviewers.get_current() or ""):
        store.studies.check_access("An import for another reviewer", recording_ids)


def _locate_named_files(store: Store, names: RecordingNames) -> Iterator[Recording | Path]:
    """A name is a path from the table's directory, or else that of a recording in the store."""
    stored_by_name: dict[str, list[StoredRecording]] = {}
    for stored in store.recordings.list_all():
        for name in names.find_names(stored.path, [stored.pseudonym]):
            stored_by_name.setdefault(name, []).append(stored)
    for name in names.names:
        with translate_read_errors(names.table.path):
            path = resolve_recording_path((names.table.path.parent / name).absolute())
            exists = path.exists()
        if exists:
            yield path
        elif len(matches := stored_by_name.get(name, [])) == 1:
            yield matches[0].open()
        else:
            raise names.create_error(
                f"{name!r} is no file beside this table, and names {len(matches) or 'no'} recordings in "
                "the store. Give the recordings, or their folder, before the table"
            )


def _assign_names(targets: Sequence[ImportTarget], names: RecordingNames) -> list[ImportTarget]:
    """Gives each name to one recording, and drops the recordings that have none."""
    paths_by_name: dict[str, list[Path]] = {}
    for target in targets:
        for name in target.names:
            paths_by_name.setdefault(name, []).append(target.recording.path)
    for name, paths in paths_by_name.items():
        if len(paths) > 1:
            paths_by_name[name] = [path for path in paths if matches_directories(name, path)]
            if len(paths_by_name[name]) != 1:
                raise names.create_error(f"{name!r} could be {paths[0]} or {paths[1]}. Give only one of them")
    by_pseudonym: dict[str, ImportTarget] = {}
    for target in targets:
        path = target.recording.path
        if own_names := [name for name in target.names if paths_by_name[name] == [path]]:
            first = by_pseudonym.setdefault(target.pseudonym, replace(target, names=own_names))
            if first.recording.path != path:
                raise names.create_error(f"it names {first.recording.path} and {path}, which have one signal")
    return list(by_pseudonym.values())
