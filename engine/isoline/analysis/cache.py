"""The disk cache of analyses. Every entry can be recomputed, so a corrupt one is deleted."""

import hashlib
import json
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from isoline.analysis.confirmed_patient import apply_patient, load_patient
from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.analysis.model.bundle import Bundle
from isoline.analysis.model.registry import load_model
from isoline.analysis.pipeline import DEFAULT_SETTINGS, PIPELINE_VERSION, analyze, apply_reference_time
from isoline.analysis.results import (
    Analysis,
    Episode,
    EpisodeKind,
    Settings,
    Trend,
    WindowSummaries,
)
from isoline.argument_types import check_argument_types
from isoline.pseudonyms import derive_pseudonym
from isoline.recordings.audited_opening import ensure_recording
from isoline.recordings.file_identity import measure_signal_content
from isoline.recordings.recording import Recording
from isoline.signal.measurements import Beats, Quality, Rows
from isoline.workspace import get_workspace_directory

CACHE_LIMIT_BYTES = 10 * 2**30
_INDEX_FILE_NAME = "index"
_TABLES: dict[str, Any] = {"beats": Beats, "rows": Rows, "windows": WindowSummaries, "trend": Trend}


def load_cached(
    recording: Recording, *, model: str | Path | None = None, settings: Settings = DEFAULT_SETTINGS
) -> Analysis | None:
    bundle = load_model(model)
    directory = _get_entry_directory(recording, bundle, settings)
    try:
        analysis = _read_entry(directory, recording, bundle, settings)
    except Exception:  # NumPy raises many exception types on a corrupt header
        shutil.rmtree(directory, ignore_errors=True)
        return None
    analysis = apply_patient(analysis, recording, load_patient(recording))
    return apply_reference_time(analysis, settings.reference_time_s)


@check_argument_types
def analyze_cached(
    recording: Recording | str | Path,
    *,
    model: str | Path | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    progress: Callable[[float], object] | None = None,
    partial: Callable[[Analysis], object] | None = None,
    threads: int | None = None,
) -> Analysis:
    """Returns the cached analysis, or else calls `analyze` and caches its result."""
    recording, bundle = ensure_recording(recording), load_model(model)
    if cached := load_cached(recording, model=bundle.directory, settings=settings):
        return cached
    entry_directory = _get_entry_directory(recording, bundle, settings)
    moving_reference_settings = replace(settings, reference_time_s=None)
    analysis = analyze(
        recording,
        model=bundle.directory,
        settings=moving_reference_settings,
        progress=progress,
        partial=partial,
        threads=threads,
    )
    # A write error, such as a full disk, must not fail the analysis.
    with suppress(OSError):
        _write_entry(entry_directory, analysis)
    return apply_reference_time(analysis, settings.reference_time_s)


def _get_entry_directory(recording: Recording, bundle: Bundle, settings: Settings) -> Path:
    # The patient is not in the key: `load_cached` applies the limits for whoever is confirmed by then.
    key = [
        PIPELINE_VERSION,
        bundle.info.digest,
        recording.fingerprint,
        measure_signal_content(recording).sha256,
        recording.options_key,
        settings.points,
        settings.forced_st_spans_s,
    ]
    key += [recording.leads, recording.duration_s, recording.start]
    # An erasure finds a recording's entries by the pseudonym.
    name = f"{derive_pseudonym(recording.fingerprint)}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"
    return get_workspace_directory("cache", "analyses") / name


def _compute_checksum(values: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)


def _write_entry(directory: Path, analysis: Analysis) -> None:
    _evict_oldest_entries(directory.parent)
    with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
        staging_directory, checksums = Path(temporary_directory) / "entry", {}
        staging_directory.mkdir(mode=0o700)
        for table in _TABLES:
            for column, values in vars(getattr(analysis, table)).items():
                np.save(staging_directory / f"{table}.{column}.npy", values)
                checksums[f"{table}.{column}"] = _compute_checksum(values)
        content = json.dumps(
            {
                "checksums": checksums,
                "episodes": [asdict(episode) for episode in analysis.episodes],
                "findings": [asdict(finding) for finding in analysis.findings],
                "pattern_probability": analysis.pattern_probability,
                "sex_and_age": analysis.sex_and_age,
            }
        ).encode()
        (staging_directory / _INDEX_FILE_NAME).write_bytes(b"%d\n%s" % (zlib.crc32(content), content))
        staging_directory.rename(directory)


def _read_entry(directory: Path, recording: Recording, bundle: Bundle, settings: Settings) -> Analysis:
    checksum, content = (directory / _INDEX_FILE_NAME).read_bytes().split(b"\n", 1)
    if zlib.crc32(content) != int(checksum):
        raise ValueError("checksum mismatch in the index")
    index = json.loads(content)

    def load_column(name: str) -> np.ndarray:
        values = np.load(directory / f"{name}.npy")
        if _compute_checksum(values) != index["checksums"][name]:
            raise ValueError(f"checksum mismatch in column {name}")
        return values

    tables = {
        table: table_type(
            **{field.name: load_column(f"{table}.{field.name}") for field in fields(table_type)}
        )
        for table, table_type in _TABLES.items()
    }
    with suppress(OSError):
        directory.touch()
    return Analysis(
        lead_names=recording.lead_names,
        duration_s=recording.duration_s,
        start=recording.start,
        settings=replace(settings, reference_time_s=None),
        model=bundle.info,
        episodes=tuple(map(_decode_episode, index["episodes"])),
        findings=tuple(map(_decode_finding, index["findings"])),
        pattern_probability=index["pattern_probability"],
        sex_and_age=tuple(index["sex_and_age"]),
        **tables,
    )


def _decode_episode(stored: dict[str, Any]) -> Episode:
    return replace(Episode(**stored), kind=EpisodeKind(stored["kind"]), leads=tuple(stored["leads"]))


def _decode_finding(stored: dict[str, Any]) -> Finding:
    quality = None if stored["quality"] is None else Quality(stored["quality"])
    subtype = FindingSubtype(stored["subtype"])
    return replace(Finding(**stored), subtype=subtype, leads=tuple(stored["leads"]), quality=quality)


def _evict_oldest_entries(cache_directory: Path) -> None:
    """Deletes the least recently used entries beyond `CACHE_LIMIT_BYTES`."""
    total_bytes = 0
    for directory in sorted(cache_directory.iterdir(), key=lambda path: -path.stat().st_mtime):
        total_bytes += sum(path.stat().st_size for path in directory.rglob("*"))
        if total_bytes > CACHE_LIMIT_BYTES:
            shutil.rmtree(directory, ignore_errors=True)
