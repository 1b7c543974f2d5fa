"""DICOM ECG waveforms (12-lead, general and ambulatory). pydicom parses; samples are read on demand."""

import io
import itertools
import math
import re
import struct
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from isoline.common.file_reading import FileFormatError, read_bytes
from isoline.recordings.channels.channel_labels import find_standard_lead, get_millivolts_per_unit
from isoline.recordings.channels.high_pass import KEYWORD, MAX_CUTOFF_HZ, HighPassFilter, parse_high_pass
from isoline.recordings.formats import limits
from isoline.recordings.formats.source import Channel, Samples, Source, to_physical
from isoline.recordings.formats.waveforms import (
    MAX_WAVEFORM_COUNT,
    Waveform,
    create_source,
    parse_date,
    parse_timestamp,
)
from isoline.recordings.patient_fields import create_patient_header

DICOM_MAGIC, DICOM_MAGIC_OFFSET = b"DICM", 128
WAVEFORM_CLASS_PREFIX = "1.2.840.10008.5.1.4.1.1.9."
ECG_CLASS_PREFIX = f"{WAVEFORM_CLASS_PREFIX}1."
WAVEFORM_SEQUENCE_TAG, WAVEFORM_DATA_TAG = 0x5400_0100, 0x5400_1010
ITEM_TAG = (0xFFFE, 0xE000)
UNDEFINED_LENGTH = 0xFFFF_FFFF
MAX_LOADED_BYTES = 128 << 10
MAX_ELEMENT_BYTES = 64 << 20
SAMPLE_TYPES = {
    "SB": "i1",
    "UB": "u1",
    "SS": "i2",
    "US": "u2",
    "SL": "i4",
    "UL": "u4",
    "SV": "i8",
    "UV": "u8",
}
# The MDC and SCP-ECG coding schemes share these numbers.
LEAD_CODE = re.compile(r"(?:2:|5\.6\.3-9-)(\d+)")
LEAD_LABELS = {
    **dict(enumerate(("I", "II", "V1", "V2", "V3", "V4", "V5", "V6", "V7", "V2R", "V3R", "V4R"), 1)),
    **dict(enumerate(("III", "aVR", "aVL", "aVF", "-aVR", "V8", "V9"), 61)),
}


class _BoundedReader(io.BufferedReader):
    """pydicom allocates whatever length an element declares, and inflates a deflated file whole."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            raise FileFormatError("is a deflated DICOM file; convert it to an uncompressed transfer syntax")
        limits.check_count(size, MAX_ELEMENT_BYTES, "bytes in a DICOM element")
        return super().read(size)


def is_dicom(head: bytes) -> bool:
    return head.startswith(DICOM_MAGIC, DICOM_MAGIC_OFFSET)


def is_dicom_waveform(head: bytes) -> bool:
    return is_dicom(head) and WAVEFORM_CLASS_PREFIX.encode() in head


def read_dicom(path: Path) -> Source:
    from pydicom.errors import BytesLengthException, InvalidDicomError

    try:
        # pydicom's warnings about invalid values quote them, and they may be patient data.
        with _BoundedReader(io.FileIO(path)) as file, warnings.catch_warnings(action="ignore"):
            return _read_source(path, file)
    except (
        *(InvalidDicomError, BytesLengthException, struct.error, EOFError, RuntimeError, ValueError),
        *(LookupError, TypeError, AttributeError, ArithmeticError),
    ) as error:
        raise FileFormatError("is a damaged DICOM file") from error


def _read_source(path: Path, file: BinaryIO) -> Source:
    from pydicom.filereader import read_partial

    header = read_partial(file, lambda tag, _vr, _length: tag >= WAVEFORM_SEQUENCE_TAG, MAX_LOADED_BYTES)
    groups = list(_read_multiplex_groups(file, header))
    # A resting ECG also stores its median beats, as a derived group.
    groups = [group for group in groups if group.get("WaveformOriginality") != "DERIVED"] or [
        group
        for group in groups
        if not re.search("median|averag|repres", str(group.get("MultiplexGroupLabel")), re.IGNORECASE)
    ]
    if not groups:
        raise FileFormatError("is a DICOM file without a rhythm waveform")
    notes: list[str] = []
    waveforms = [waveform for group in groups for waveform in _create_waveforms(path, header, group, notes)]
    start_text = str(header.get("AcquisitionDateTime") or "")
    if not parse_timestamp(start_text):
        start_text = f"{header.get('ContentDate') or ''}{header.get('ContentTime') or ''}"
    start = parse_timestamp(f"{start_text}{header.get('TimezoneOffsetFromUTC') or ''}") or parse_timestamp(
        start_text
    )
    family_name, *given_names = str(header.get("PatientName") or "").partition("=")[0].split("^")
    return replace(
        create_source(path, waveforms, _get_data_element(groups[0]).value_tell, start),
        notes=tuple(dict.fromkeys(notes)),
        patient=create_patient_header(
            str(header.get("PatientID") or ""),
            " ".join([*given_names[:2], family_name]),
            parse_date(str(header.get("PatientBirthDate") or "")),
            str(header.get("PatientSex") or ""),
        ),
        equipment=f"{header.get('Manufacturer') or ''} {header.get('ManufacturerModelName') or ''}".strip(),
    )


def _read_multiplex_groups(file: BinaryIO, header: Any) -> Iterator[Any]:
    """pydicom defers no value inside a sequence, so each item is passed to it as a data set."""
    from pydicom.filereader import read_dataset

    is_implicit, is_little_endian = header.original_encoding
    byte_order = "<" if is_little_endian else ">"
    element_format = f"{byte_order}HH{'' if is_implicit else '4x'}I"
    element_header = file.read(struct.calcsize(element_format))
    if not element_header:
        return
    tag_group, tag_element, sequence_bytes = struct.unpack(element_format, element_header)
    if (tag_group << 16 | tag_element) != WAVEFORM_SEQUENCE_TAG:
        return
    end = file.tell() + sequence_bytes if sequence_bytes != UNDEFINED_LENGTH else math.inf
    for count in itertools.count(1):
        if file.tell() >= end or len(item_header := file.read(8)) < 8:
            return
        *tag, item_bytes = struct.unpack(f"{byte_order}HHI", item_header)
        if tuple(tag) != ITEM_TAG:
            return
        limits.check_count(count, MAX_WAVEFORM_COUNT, "or more multiplex groups")
        yield read_dataset(
            file,
            is_implicit,
            is_little_endian,
            None if item_bytes == UNDEFINED_LENGTH else item_bytes,
            defer_size=MAX_LOADED_BYTES,
            parent_encoding=header.original_character_set,
            at_top_level=False,
        )


def _get_data_element(group: Any) -> Any:
    return group.get_item(WAVEFORM_DATA_TAG, keep_deferred=True)


def _create_waveforms(path: Path, header: Any, group: Any, notes: list[str]) -> Iterator[Waveform]:
    interpretation = str(group.WaveformSampleInterpretation)
    if interpretation not in SAMPLE_TYPES:
        raise FileFormatError(f"has DICOM samples of the unsupported type {interpretation!r}")
    sample_type = np.dtype(("<" if header.original_encoding[1] else ">") + SAMPLE_TYPES[interpretation])
    definitions, data = group.ChannelDefinitionSequence, _get_data_element(group)
    limits.check_count(len(definitions), limits.MAX_CHANNELS, "channels")
    if (
        len(definitions) != group.NumberOfWaveformChannels
        or group.WaveformBitsAllocated != 8 * sample_type.itemsize
    ):
        raise FileFormatError("has a DICOM waveform whose channel count or sample size is inconsistent")
    offset, frame_bytes = data.value_tell, len(definitions) * sample_type.itemsize
    sample_count = min(data.length, path.stat().st_size - offset) // frame_bytes
    # The data is padded to an even length.
    if sample_count == group.NumberOfWaveformSamples + 1 and frame_bytes == 1:
        sample_count -= 1
    if sample_count != group.NumberOfWaveformSamples:
        notes.append(
            f"The header counts {group.NumberOfWaveformSamples:,} samples but the file has {sample_count:,}; "
            "the length was taken from the file."
        )
    padding = group.get("WaveformPaddingValue")
    invalid_count = int(np.frombuffer(padding[: sample_type.itemsize], sample_type)[0]) if padding else None
    is_ecg_class = str(header.get("SOPClassUID")).startswith(ECG_CLASS_PREFIX)

    def create_waveform(index: int, definition: Any) -> Waveform:
        units = definition.get("ChannelSensitivityUnitsSequence")
        sensitivity = float(definition.get("ChannelSensitivity") or 0)
        unit = str(units[0].get("CodeValue") or "") if units and sensitivity else ""
        step = (sensitivity or 1) * float(definition.get("ChannelSensitivityCorrectionFactor") or 1)
        zero = -float(definition.get("ChannelBaseline") or 0) / step
        if not math.isfinite(step + zero):
            raise FileFormatError(f"has a DICOM channel with a sensitivity of {step:g}")

        def read(first: int, stop: int) -> Samples:
            frames = np.frombuffer(
                read_bytes(path, offset + first * frame_bytes, (stop - first) * frame_bytes), sample_type
            )
            return to_physical(
                frames[index :: frame_bytes // sample_type.itemsize], zero, step, invalid_count
            )

        limits_count = np.iinfo(sample_type)
        low, high = sorted((count - zero) * step for count in (limits_count.min, limits_count.max))
        channel = Channel(
            _get_label(definition),
            unit,
            float(group.SamplingFrequency),
            read,
            rails=(low, high),
            high_pass=_get_high_pass(definition),
            is_ecg=is_ecg_class and bool(get_millivolts_per_unit(unit) or not unit),
        )
        onset_s = float(group.get("MultiplexGroupTimeOffset") or 0) / 1000 + float(
            definition.get("ChannelOffset") or 0
        )
        return Waveform(channel, onset_s, sample_count, step, frame_bytes)

    return itertools.starmap(create_waveform, enumerate(definitions))


def _get_label(definition: Any) -> str:
    source = (definition.get("ChannelSourceSequence") or [{}])[0]
    meaning = re.sub(r"\s*\(.*\)", "", str(source.get("CodeMeaning") or ""))
    code = LEAD_CODE.fullmatch(str(source.get("CodeValue")))
    coded_label = LEAD_LABELS.get(int(code[1])) if code else None
    return find_standard_lead(meaning) or coded_label or str(definition.get("ChannelLabel") or meaning)


def _get_high_pass(definition: Any) -> HighPassFilter:
    # Writers disagree on which of the two attributes is the high-pass filter.
    cutoffs_hz = [
        float(value)
        for keyword in ("FilterLowFrequency", "FilterHighFrequency")
        if (value := definition.get(keyword)) not in (None, "") and float(value) <= MAX_CUTOFF_HZ
    ]
    if not cutoffs_hz:
        return HighPassFilter()
    description = [f"HP:{max(cutoffs_hz):g}Hz"]
    for item in definition.get("FilterLowFrequencyCharacteristicsSequence") or ():
        for element in item.iterall():
            if element.keyword == "DigitalFilterOrder":
                description.append(f"order {element.value};")
            elif element.keyword == "AnalogFilterRollOff":
                description.append(f"{abs(float(element.value)):.0f} dB/oct;")
            elif element.keyword in ("CodeMeaning", "WaveformFilterDescription"):
                description.append(KEYWORD.sub("", str(element.value).lower()))
    return parse_high_pass(" ".join(description))
