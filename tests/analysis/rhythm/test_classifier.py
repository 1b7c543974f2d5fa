from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from isoline.analysis.measurement import measure_incrementally
from isoline.analysis.model.registry import load_model
from isoline.analysis.pipeline import analyze
from isoline.analysis.rhythm.clusters import relabel_cluster
from isoline.analysis.rhythm.event_types import EventKind
from isoline.errors import IsolineError
from isoline.learning.datasets.perturbations import invert_leads
from isoline.recordings.loader import open_recording
from isoline.recordings.simulation import simulate
from isoline.signal.measurements import MeasurementPoints, Quality
from tests.support.findings import select_events
from tests.support.signals import truncate_recording


@pytest.fixture(scope="module")
def bigeminy(data):
    return analyze(open_recording(data / "mitdb/119.hea"))


def test_classifier_bigeminy_counts_ventricular_beats(bigeminy):
    assert bigeminy.rhythm.ventricular_beats == pytest.approx(444, abs=3)
    assert bigeminy.rhythm.bigeminy_episodes > 20
    assert bigeminy.analysable_s > 0.95 * bigeminy.duration_s


def test_classifier_couplets_counts_ventricular_beats(data):
    rhythm = analyze(open_recording(data / "mitdb/208.hea")).rhythm
    # The 373 fusion beats may be counted either way.
    assert 980 <= rhythm.ventricular_beats <= 992 + 373
    assert rhythm.ventricular_couplets > 100


def test_classifier_paced_record_gives_paced_beats_and_no_st(data):
    analysis = analyze(open_recording(data / "mitdb/102.hea"))
    assert analysis.rhythm.paced_beats == pytest.approx(2084, abs=30)
    assert analysis.analysable_s < 120 and analysis.episodes == ()
    assert sum(event.duration_s for event in select_events(analysis, EventKind.PACING)) > 1650


def test_classifier_bundle_branch_block_excludes_st_and_keeps_rate(data):
    analysis = analyze(truncate_recording(open_recording(data / "mitdb/109.hea"), 300))
    assert analysis.analysable_s == 0
    assert np.mean(analysis.rows.quality == Quality.BUNDLE_BRANCH_BLOCK) > 0.9
    assert analysis.rhythm.mean_rate_bpm == pytest.approx(86, abs=3)


@pytest.mark.parametrize("name", ["edb/e0103", "edb/e1304", "stdb/325", "stdb/327"])
def test_classifier_st_elevation_stays_readable(data, name):
    quality = analyze(open_recording(data / f"{name}.hea")).rows.quality
    assert np.mean(quality >= Quality.PACED) < 0.01


def test_classifier_monophasic_st_elevation_is_not_ventricular():
    analysis = analyze(simulate(300, leads=("V2", "V3"), st_uv={"V2": 1200, "V3": 900}).recording)
    assert analysis.readable.mean() > 0.95 and analysis.events == ()


@pytest.mark.parametrize("name", ["mitdb/207", "mitdb/104"])
def test_classifier_other_chunk_boundaries_or_polarity_gives_same_beats(data, name):
    recording = truncate_recording(open_recording(data / f"{name}.hea"), 600)
    results = []
    for variant, chunk_rows in ((recording, 60), (recording, 7), (invert_leads(recording), 60)):
        *_, last = measure_incrementally(variant, load_model(), MeasurementPoints(), 1, chunk_rows)
        results.append(last.get_measurements())
    for other in results[1:]:
        np.testing.assert_array_equal(other.beats.label, results[0].beats.label)
        np.testing.assert_array_equal(other.beats.cluster, results[0].beats.cluster)
        np.testing.assert_array_equal(other.rows.waveform, results[0].rows.waveform)
        np.testing.assert_array_equal(other.rows.quality, results[0].rows.quality)


def test_relabel_cluster_largest_ventricular_cluster_changes_summary(bigeminy):
    beats = bigeminy.beats
    ((cluster, count),) = Counter(beats.cluster[beats.label == "V"].tolist()).most_common(1)
    relabelled = replace(bigeminy, beats=relabel_cluster(beats, cluster, "S"))
    assert count > 300
    assert relabelled.rhythm.ventricular_beats == bigeminy.rhythm.ventricular_beats - count
    assert relabelled.rhythm.supraventricular_beats == bigeminy.rhythm.supraventricular_beats + count


@pytest.mark.parametrize(
    ("cluster", "label", "message"), [(1, "X", "label 'X'"), (9999, "N", "cluster 9999")]
)
def test_relabel_cluster_unknown_label_or_cluster_raises(bigeminy, cluster, label, message):
    with pytest.raises(IsolineError, match=message):
        relabel_cluster(bigeminy.beats, cluster, label)
