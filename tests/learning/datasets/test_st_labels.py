from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from isoline.analysis.results import EpisodeKind
from isoline.learning.datasets import ltstdb
from isoline.learning.datasets.st_labels import NO_EPISODE, label_rows
from isoline.learning.evaluation.metrics.alerts import count_alerts, count_random_alerts, find_alert_rows
from isoline.recordings.recording import Lead, Recording
from isoline.review.exchange.st_notation import LabelledEpisode, LeadSpan, StAnnotations


def label_hour_with_gap():
    def read(lead, first, stop):
        time_s = np.arange(first, stop) / 50
        return np.where((time_s >= 600) & (time_s < 700), np.nan, 0).astype(np.float32)

    episodes = (
        LabelledEpisode(2000, 2050, 2100, EpisodeKind.ISCHEMIC, lead=0),
        LabelledEpisode(2050, 2100, 2200, EpisodeKind.ISCHEMIC, lead=1),
        LabelledEpisode(3000, 3050, 3100, EpisodeKind.RATE_RELATED, lead=0),
        LabelledEpisode(3300, 3350, 3400, EpisodeKind.ISCHEMIC, lead=2),
    )
    unreadable = (LeadSpan(900, 950, 0), LeadSpan(930, 990, 1))
    recording = Recording(Path("hour"), (Lead("A", 50), Lead("B", 50)), 3600, "", read)
    return label_rows(recording, StAnnotations(episodes, unreadable, (), ()))


def test_label_rows_start_gaps_and_unreadable_spans_are_unscored():
    unscored = np.flatnonzero(~label_hour_with_gap().scored)
    assert unscored.tolist() == [*range(30), *range(60, 70), 93, 94]


def test_label_rows_two_leads_merges_ischemic_episodes():
    labels = label_hour_with_gap()
    assert np.flatnonzero(labels.ischemic).tolist() == list(range(200, 220))
    assert np.flatnonzero(labels.lead_kind[:, 1] != NO_EPISODE).tolist() == list(range(205, 220))
    assert labels.kind[305] != NO_EPISODE


def test_label_rows_forecast_covers_horizon_and_excludes_recovery():
    labels = label_hour_with_gap()
    assert np.flatnonzero(labels.forecast).tolist() == list(range(80, 200))
    assert np.flatnonzero(labels.scored & ~labels.forecast_scored).tolist() == list(range(200, 250))


def test_get_fold_any_subject_has_one_stable_fold():
    assert max(Counter(" ".join(ltstdb.FOLD_SUBJECTS).split()).values()) == 1
    assert ltstdb.get_fold("s2001") == 0


def test_list_records_real_record_has_demographics_and_labels(data):
    record = next(record for record in ltstdb.list_records(data) if record.name == "s20121")
    assert (record.subject, record.age_years, record.sex) == ("s2012", 48, "female")
    assert record.load_labels().scorer.score([]).reference == 9


def test_find_alert_rows_run_across_gap_is_one_alert():
    labels = label_hour_with_gap()
    forecast = np.zeros(360)
    forecast[[*range(50, 75), *range(100, 120), *range(190, 260)]] = 1
    rows = find_alert_rows(forecast, 0.5, labels)
    assert rows.tolist() == [50, 100, 190, 250]
    counts = count_alerts(rows, labels)
    assert (counts.onsets, counts.warned, counts.lead_s) == (1, 1, 1000)
    assert (counts.alerts, counts.within_15_min, counts.within_20_min) == (4, 1, 2)
    random_counts = count_random_alerts(4, labels)
    assert random_counts.within_20_min / random_counts.alerts == pytest.approx(118 / 268, abs=0.07)
