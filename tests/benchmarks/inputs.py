"""Long recordings from one real hour with ischemic episodes, repeated."""

import shutil

SOURCE = "edb/e0103.hea"
HOUR_S = 3600
_RECORD_COUNT_FIELD = slice(236, 244)
_FULL_SCALE_MV = 16


def write_long_edf(data_directory, path, hours, leads, fs_hz):
    """Leads beyond the source's two are projections of those, as the limb leads are of I and II."""
    import numpy as np
    from pyedflib import FILETYPE_EDF, highlevel

    from isoline.learning.datasets.perturbations import resample_recording
    from isoline.recordings.loader import open_recording

    source = resample_recording(open_recording(data_directory / SOURCE), fs_hz)
    pair_mv = np.stack([source.read(lead, 0, HOUR_S) for lead in (0, 1)])
    angles = np.pi * np.arange(leads) / max(leads, 4)
    leads_mv = np.stack([np.cos(angles), np.sin(angles)], axis=1) @ pair_mv
    names = [f"ECG {lead + 1}" for lead in range(leads)]
    headers = highlevel.make_signal_headers(names, "mV", fs_hz, -_FULL_SCALE_MV, _FULL_SCALE_MV)
    highlevel.write_edf(str(path), leads_mv, headers, file_type=FILETYPE_EDF)

    content, header_bytes = path.read_bytes(), 256 * (leads + 1)
    header = bytearray(content[:header_bytes])
    header[_RECORD_COUNT_FIELD] = f"{int(header[_RECORD_COUNT_FIELD]) * hours:<8}".encode()
    with path.open("wb") as file:
        file.write(header)
        file.writelines([content[header_bytes:]] * hours)


def copy_short_ecgs(data_directory, directory, count):
    for header in sorted((data_directory / "ptb-xl/records100").rglob("*.hea"))[:count]:
        for path in (header, header.with_suffix(".dat")):
            shutil.copy(path, directory)


def write_labels(path, duration_s, count):
    step_s = duration_s / count
    rows = [f"{(index + 0.25) * step_s:.1f},{(index + 0.75) * step_s:.1f},ischemic" for index in range(count)]
    path.write_text("\n".join(["onset_s,offset_s,kind", *rows]) + "\n", encoding="utf-8")
    return path


def fill_cache(path):
    from isoline.analysis.cache import analyze_cached
    from isoline.recordings.loader import open_recording

    analyze_cached(open_recording(path))


def import_reviewed_patients(data_directory, count):
    """Long-Term ST records with their experts' episodes, one a patient. Returns the hours of signal."""
    from isoline.learning.datasets.ltstdb import list_records
    from isoline.review.exchange.label_import import import_labels
    from isoline.review.store.store import Store

    by_subject = {
        record.subject: record
        for record in list_records(data_directory)
        if record.load_labels().ischemic.any()
    }
    hours = 0.0
    with Store() as store:
        for record in list(by_subject.values())[:count]:
            recording, labels = record.open(), record.header.with_suffix(".sta")
            import_labels(store, recording, labels, "Benchmark", complete=True, patient_number=record.subject)
            hours += (recording.duration_s - sum(stop - start for start, stop in recording.gaps_s)) / HOUR_S
    return hours
