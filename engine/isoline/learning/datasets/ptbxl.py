"""PTB-XL (Wagner et al. 2020): its records, their labels, and their beats as the network reads them."""

import ast
import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.model.window_inputs import STANDARD_LEADS, build_window_inputs
from isoline.analysis.pipeline import PIPELINE_VERSION
from isoline.errors import IsolineError
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import Recording
from isoline.signal.chunks import measure_chunk
from isoline.signal.measurements import Floats, Quality

TRAINING_FOLDS = range(1, 8)
TUNING_FOLD = 8
_BUNDLE_BRANCH_BLOCKS = {"CLBBB", "CRBBB"}
_ATRIAL_FIBRILLATION = {"AFIB", "AFLT"}


@dataclass(frozen=True)
class Record:
    ecg_id: int
    header: Path
    fold: int
    patient: int
    age_years: float
    sex: str
    codes: frozenset[str]
    classes: frozenset[str]

    @property
    def has_isc(self) -> bool:
        return any(code.startswith("ISC") for code in self.codes)

    @property
    def has_pattern(self) -> bool:
        return self.has_isc or "MI" in self.classes

    @property
    def in_paper_task(self) -> bool:
        """Ischemia or infarction against records whose only class is NORM."""
        return self.has_pattern or self.classes == {"NORM"}

    @property
    def labels(self) -> tuple[bool, ...]:
        """In the order of PATTERN_OUTPUTS."""
        return (
            self.has_pattern,
            self.has_isc,
            bool(self.codes & _BUNDLE_BRANCH_BLOCKS),
            "PACE" in self.codes,
            bool(self.codes & _ATRIAL_FIBRILLATION),
        )

    def open(self) -> Recording:
        return open_recording(self.header)


@dataclass(frozen=True)
class MeasuredRecords:
    """[record, lead, ...], leads in the order of STANDARD_LEADS, zero where a lead is not readable."""

    records: list[Record]
    readable: NDArray[np.bool_]
    beats_uv: NDArray[np.float16]
    polarity: Floats
    rhythm: Floats

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.readable, self.beats_uv, self.polarity, self.rhythm

    def select(self, mask: NDArray[np.bool_]) -> "MeasuredRecords":
        return MeasuredRecords(list(compress(self.records, mask)), *(array[mask] for array in self.arrays))

    def concatenate(self, other: "MeasuredRecords") -> "MeasuredRecords":
        pairs = zip(self.arrays, other.arrays, strict=True)
        return MeasuredRecords(self.records + other.records, *map(np.concatenate, pairs))


def list_records(data_directory: Path) -> list[Record]:
    """The records whose signal is present."""
    directory = data_directory / "ptb-xl"
    if not (directory / "ptbxl_database.csv").exists():
        raise IsolineError(f"{directory}: no PTB-XL here. Get it with `isoline data fetch ptb-xl`.")
    class_by_code = {row[""]: row["diagnostic_class"] for row in read_table(directory / "scp_statements.csv")}
    records = []
    for row in read_table(directory / "ptbxl_database.csv"):
        header = directory / f"{row['filename_lr']}.hea"
        if header.exists():
            codes = frozenset(ast.literal_eval(row["scp_codes"]))
            records.append(
                Record(
                    ecg_id=int(row["ecg_id"]),
                    header=header,
                    fold=int(row["strat_fold"]),
                    patient=int(float(row["patient_id"])),
                    age_years=float(row["age"] or math.nan),
                    sex="female" if row["sex"] == "1" else "male",
                    codes=codes,
                    classes=frozenset(filter(None, (class_by_code[code] for code in codes))),
                )
            )
    return records


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def measure_records(records: Sequence[Record], cache_file: Path) -> MeasuredRecords:
    """Runs the product's signal stage on each record, once. Records with no readable lead are left out."""
    key = np.array([PIPELINE_VERSION, *(record.ecg_id for record in records)])
    if not cache_file.exists() or not np.array_equal(np.load(cache_file).get("key", ()), key):
        columns = zip(*map(_measure_record, records), strict=True)
        np.savez(cache_file, *map(np.stack, columns), key=key)
    with np.load(cache_file) as stored:
        measured = MeasuredRecords(list(records), *(stored[f"arr_{index}"] for index in range(4)))
    return measured.select(np.asarray(measured.readable.any(axis=1)))


def _measure_record(record: Record) -> tuple[np.ndarray, ...]:
    recording = record.open()
    chunk = measure_chunk(recording, 0, 1)
    lead = np.array([recording.lead_names.index(name) for name in STANDARD_LEADS])
    inputs = build_window_inputs(chunk, np.zeros_like(lead), lead)
    beats_uv = np.nan_to_num(inputs.beats_uv).clip(-3e4, 3e4).astype(np.float16)
    return chunk.rows.quality[0, lead] == Quality.READABLE, beats_uv, inputs.polarity, inputs.rhythm
