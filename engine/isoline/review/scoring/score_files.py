"""The output directory of `isoline score`: writes it, and reads its list of errors back."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from isoline import __version__
from isoline.analysis.results import EpisodeKind
from isoline.clinical import DISCLAIMER
from isoline.common.csv_tables import Row, read_table, write_table
from isoline.common.output_ownership import list_manifest_files, stage_output_directory, write_manifest
from isoline.review.scoring.model_scores import EpisodeError, ErrorType
from isoline.review.scoring.score_report import ScoreReport
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording

MANIFEST_FILE_NAME = "manifest.json"
PRODUCER = "Isoline score"
_TIME_COLUMNS = ("onset_s", "extremum_s", "offset_s")


@contextmanager
def stage_score_directory(output_directory: Path) -> Iterator[Path]:
    """Yields an empty directory, whose files then replace those of an earlier run."""
    manifest_path = output_directory / MANIFEST_FILE_NAME
    list_owned_files = partial(
        list_manifest_files, manifest_path, lambda manifest: manifest.get("producer") == PRODUCER
    )
    with stage_output_directory(manifest_path, list_owned_files) as staging_directory:
        yield staging_directory


def write_score_files(report: ScoreReport, directory: Path, *, identified: bool) -> None:
    for name, (columns, rows) in report.build_tables(identified=identified).items():
        write_table(directory / f"{name}.csv", columns, rows)
    manifest = {
        "producer": PRODUCER,
        "isoline_version": __version__,
        "notice": DISCLAIMER,
        "model": report.model.name,
        "model_digest": report.model.digest,
        "identified": identified,
        "warnings": report.warnings,
    }
    write_manifest(directory / MANIFEST_FILE_NAME, manifest)


def read_errors(store: Store, path: Path) -> list[EpisodeError]:
    """Reads an `errors.csv`, which may have been sorted or filtered in a spreadsheet."""
    table = read_table(path, ("recording", "error", *_TIME_COLUMNS), ("peak_uv", "probability", "mimic_kind"))
    recordings = {stored.pseudonym.casefold(): stored for stored in store.recordings.list_all()}
    return [_parse_error(row, recordings) for row in table]


def _parse_error(row: Row, recordings: dict[str, StoredRecording]) -> EpisodeError:
    if (recording := recordings.get(row.get_text("recording").casefold())) is None:
        raise row.create_error("recording", "is not in this store")
    if (error_type := row.parse_choice("error", {member.value: member for member in ErrorType})) is None:
        raise row.create_error("error", "is empty")

    def parse_time_s(column: str) -> float:
        time_s = row.parse_seconds(column)
        if time_s is None or not 0 <= time_s <= math.ceil(recording.duration_s):
            raise row.create_error(column, "is not a time in this recording")
        return time_s

    def parse_measurement(column: str) -> float:
        return math.nan if (value := row.parse_number(column)) is None else value

    return EpisodeError(
        recording=recording,
        type=error_type,
        onset_s=parse_time_s("onset_s"),
        extremum_s=parse_time_s("extremum_s"),
        offset_s=parse_time_s("offset_s"),
        peak_uv=parse_measurement("peak_uv"),
        probability=parse_measurement("probability"),
        mimic_kind=row.parse_choice("mimic_kind", {member.value: member for member in EpisodeKind}),
    )
