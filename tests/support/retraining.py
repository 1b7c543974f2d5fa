"""The experts' labels as a reviewer's decisions, and simulated sites that are made from real records."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from isoline.clinical import HOLTER_RULE_UV
from isoline.common.csv_tables import write_table
from isoline.common.intervals import TimeSet, get_episode_times
from isoline.review.exchange.label_import import import_labels
from isoline.review.exchange.st_notation import LabelledEpisode

_SIGNAL_GAIN = re.compile(r"^(\S+\.dat \S+ )([\d.]+)", re.MULTILINE)


def import_records(store, records, edit_labels=lambda labels: labels):
    """Imports the experts' labels as a site's table, in which time that they could not read is uncertain."""
    for record in records:
        recording, labels = record.open(), edit_labels(record.load_labels())
        rows = [
            (item.onset_s, item.extremum_s, item.offset_s, item.kind.value, "confirmed")
            for item in labels.episodes
        ]
        unreadable = TimeSet.from_episodes(labels.annotations.unreadable) - TimeSet.from_episodes(
            labels.episodes
        )
        rows += [(onset_s, None, offset_s, "ischemic", "uncertain") for onset_s, offset_s in unreadable]
        with TemporaryDirectory() as directory:
            path = Path(directory, "labels.csv")
            columns = ("onset_s", "extremum_s", "offset_s", "kind", "decision")
            write_table(path, columns, (row for row in rows if row[0] < recording.duration_s))
            import_labels(store, recording, path, "Experts", complete=True, patient_number=record.subject)


def copy_with_half_gain(record, directory):
    """Doubles the counts per millivolt in the copy's header, so that every voltage is halved."""
    for suffix in (".dat", ".sta"):
        shutil.copyfile(record.header.with_suffix(suffix), directory / f"{record.name}{suffix}")
    text = record.header.read_text(encoding="latin-1")
    header = directory / record.header.name
    header.write_text(
        _SIGNAL_GAIN.sub(lambda match: f"{match[1]}{2 * float(match[2]):g}", text), encoding="latin-1"
    )
    return replace(record, header=header)


def drop_shallow_episodes(labels):
    """Removes the episodes whose peak, by the experts, is under 100 uV."""
    return replace(
        labels, episodes=[item for item in labels.episodes if not abs(item.peak_uv) < HOLTER_RULE_UV]
    )


def shuffle_episodes(labels):
    """Moves each episode with signal to a random time with signal, keeping its length and kind."""
    has_signal = labels.lead_scored_seconds.any(axis=1)
    rng, seconds, episodes = np.random.default_rng(len(has_signal)), np.flatnonzero(has_signal), []
    for item in labels.episodes:
        if has_signal[int(item.onset_s) : int(item.offset_s)].any():
            times_s = get_episode_times([item])[0] - item.onset_s + rng.choice(seconds)
            episodes.append(LabelledEpisode(*times_s.tolist(), item.kind))
    return replace(labels, episodes=episodes)
