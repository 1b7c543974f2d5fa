"""Recorded noise added to the long records."""

from functools import cache, partial

import numpy as np

from isoline.analysis.pipeline import analyze
from isoline.common.time_constants import DAY_S
from isoline.learning.datasets.perturbations import add_noise, load_stress_noise
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.study import ScoredRecord, Study, measure_analysable_s
from isoline.learning.evaluation.tables import format_metric_table
from isoline.review.scoring.bootstrap import Weights, bootstrap_metrics, sum_by_subject
from isoline.review.scoring.episode_scores import divide_counts, get_ischemic_times

SNR_DB = (24, 12, 6)
_COLUMNS = {
    "analysable": ("Analysable fraction", 2),
    "sensitivity": ("Sensitivity", 2),
    "false_per_day": ("False per analysable day", 1),
    "added_per_day": ("Of those, added by the noise", 1),
    "net_per_day": ("Net change", 1),
}


def evaluate_section(study: Study) -> Section:
    load_noise = cache(partial(load_stress_noise, study.data_directory))

    def count_episodes(item: ScoredRecord, snr_db: int | None) -> list[float]:
        episodes, quality = item.episodes, item.rows.quality
        if snr_db is not None:
            recording = item.record.open()
            qrs_uv = np.nan_to_num(np.nanmedian(item.rows.qrs_uv, axis=0)).tolist()
            noisy = add_noise(recording, load_noise(recording.leads[0].fs_hz), snr_db, qrs_uv)
            analysis = analyze(noisy, model=study.get_fold_model_directory(item.record.fold), threads=1)
            episodes, quality = get_ischemic_times(analysis.episodes), analysis.rows.quality
        scorer = item.labels.scorer
        counts = scorer.score(episodes)
        false_detected = episodes[scorer.is_scored(episodes) & ~scorer.match(episodes, scorer.reference)]
        added = int((~scorer.match(false_detected, item.episodes)).sum())
        clean = (item.counts.false_detected, measure_analysable_s(item.rows.quality, item.labels))
        readable_s = measure_analysable_s(quality, item.labels)
        return [
            counts.matched_reference,
            counts.reference,
            counts.false_detected,
            added,
            readable_s,
            counts.scored_s,
            *clean,
        ]

    rows = {}
    for snr_db in (None, *SNR_DB):
        totals = sum_by_subject(
            study.map_in_threads(partial(count_episodes, snr_db=snr_db), study.long_records), study.subjects
        )
        rows["None" if snr_db is None else f"{snr_db} dB"] = bootstrap_metrics(
            partial(_compute_metrics, totals), len(totals)
        )
    blocks = [
        "The second half of the MIT-BIH Noise Stress Test recordings (wander, electrode motion and muscle "
        "together; training sees only the first half) is limited to each record's bandwidth and added "
        "without a break to every long record, which its fold's model then analyses. Signal power is the "
        "squared median QRS amplitude over 8. A false episode is added by the noise if it matches no "
        "detection on the clean record; the net change also credits false episodes that the noise hides.",
        format_metric_table("Noise", _COLUMNS, rows),
    ]
    return Section(blocks)


def _compute_metrics(totals: np.ndarray, weights: Weights) -> dict[str, float]:
    matched, reference, false_detected, added, readable_s, scored_s, clean_false, clean_s = weights @ totals
    return {
        "analysable": divide_counts(readable_s, scored_s),
        "sensitivity": divide_counts(matched, reference),
        "false_per_day": divide_counts(false_detected * DAY_S, readable_s),
        "added_per_day": divide_counts(added * DAY_S, readable_s),
        "net_per_day": divide_counts(false_detected * DAY_S, readable_s)
        - divide_counts(clean_false * DAY_S, clean_s),
    }
