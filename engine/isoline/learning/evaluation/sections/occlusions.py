"""STAFF III's occlusion courses, added to resting 12-lead ECGs of PTB-XL."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from isoline.analysis.finding_types import FindingSubtype
from isoline.analysis.model.window_inputs import STANDARD_LEADS
from isoline.analysis.pipeline import analyze
from isoline.analysis.results import EpisodeKind
from isoline.clinical import HOLTER_RULE_UV
from isoline.learning.datasets import ptbxl
from isoline.learning.datasets.perturbations import (
    Samples,
    add_noise,
    load_stress_noise,
    replace_samples,
    select_leads,
)
from isoline.learning.datasets.st_grafts import GraftHost, loop_recording
from isoline.learning.datasets.staffiii import (
    ARTERY_TERRITORIES,
    Occlusion,
    add_occlusion,
    has_tables,
    load_occlusions,
)
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.study import Study
from isoline.learning.evaluation.tables import format_metric_table, format_table
from isoline.recordings.recording import Recording
from isoline.review.scoring.bootstrap import (
    Estimate,
    bootstrap_metrics,
    compute_weighted_mean,
    get_finite_values,
)
from isoline.signal.chunks import measure_chunk
from isoline.signal.measurements import ROW_S, Quality

INFLATION_S, DURATION_S = 720.0, 1800.0
SNR_DB = 24
LEAD_SETS = {"12 leads": STANDARD_LEADS, "III, V2 and V5": ("III", "V2", "V5"), "II and V2": ("II", "V2")}
_HOOK_UP_S = 30.0
_EPISODE_COLUMNS = {
    "found": ("Found", 2),
    "right_territory": ("Right territory", 2),
    "wrong_territory": ("Wrong territory", 2),
    "outside": ("Episodes outside, per recording", 2),
}
_HOOK_UP_COLUMNS = {"raised": ("Raised", 2), "mentioned": ("Taken as early repolarisation", 2)}


@dataclass(frozen=True)
class OcclusionScores:
    territory: str | None
    """From all 12 leads."""
    by_lead_set: dict[str, dict[str, float]]
    at_hook_up: dict[str, dict[str, float]]
    """Empty unless a lead is elevated by HOLTER_RULE_UV."""


def evaluate_section(study: Study) -> Section:
    if not has_tables(study.data_directory):
        return Section(["Not measured: the STAFF III tables are missing."])
    all_occlusions = load_occlusions(study.data_directory)
    occlusions = [item for item in all_occlusions if np.abs(item.plateau_uv).max() >= HOLTER_RULE_UV]
    hosts = _select_hosts(study.ptbxl_test_records, len(occlusions))
    noise = load_stress_noise(study.data_directory, hosts[0][0].recording.leads[0].fs_hz)
    scores = study.map_in_threads(
        lambda pair: _score_occlusion(study, noise, pair[0], *pair[1]), zip(occlusions, hosts, strict=False)
    )
    episode_metrics = {
        name: _estimate_means([item.by_lead_set[name] for item in scores]) for name in LEAD_SETS
    }
    elevated = [item.at_hook_up for item in scores if item.at_hook_up]
    hook_up_metrics = {name: _estimate_means([item[name] for item in elevated]) for name in elevated[0]}
    counts = Counter((item.artery, score.territory) for item, score in zip(occlusions, scores, strict=False))
    blocks = [
        f"Of {len(all_occlusions)} balloon occlusions in STAFF III, {len(scores)} change ST by "
        f"{HOLTER_RULE_UV:.0f} µV in some lead during the last minute. Each one's course of ST and T is "
        "added to a different normal PTB-XL test record, which is repeated for "
        f"{DURATION_S / 60:.0f} minutes with recorded noise at {SNR_DB} dB. These semi-synthetic recordings "
        "lack the changes in QRS and rate of a real occlusion. An occlusion is found if an ischemic episode "
        "overlaps the inflation. The right territory is anterior for the left anterior descending artery "
        "(LAD), inferior for the right coronary artery (RCA) and lateral for the circumflex (LCx). The "
        "territory rule has no fitted parameter, but was written with these occlusions in view, so its "
        "results are development figures. All fractions are of all the occlusions.",
        format_metric_table("Leads", _EPISODE_COLUMNS, episode_metrics),
        format_table(
            ["Artery, 12 leads", *map(str.capitalize, ARTERY_TERRITORIES.values()), "None"],
            (
                [artery, *(counts[artery, territory] for territory in (*ARTERY_TERRITORIES.values(), None))]
                for artery in ARTERY_TERRITORIES
            ),
        ),
        f"{len(elevated)} occlusions elevate a lead by {HOLTER_RULE_UV:.0f} µV. A recording of only their "
        f"last {_HOOK_UP_S:.0f} s has no earlier level for comparison, so it tests the sustained findings. "
        "Sex and age are not given.",
        format_metric_table("Elevation from hook-up", _HOOK_UP_COLUMNS, hook_up_metrics),
    ]
    return Section(blocks, metrics=get_finite_values(episode_metrics["12 leads"]))


def _select_hosts(records: list[ptbxl.Record], count: int) -> list[tuple[GraftHost, list[float]]]:
    """The first normal records of distinct patients with 12 readable leads, each with its QRS amplitudes."""
    hosts: dict[int, tuple[GraftHost, list[float]]] = {}
    for record in records:
        if len(hosts) < count and record.codes == {"NORM", "SR"}:
            recording = record.open()
            chunk = measure_chunk(recording, 0, 1)
            if (chunk.rows.quality == Quality.READABLE).all():
                host = loop_recording(GraftHost.from_beats(recording, chunk.beats), 0, ROW_S, DURATION_S)
                hosts.setdefault(record.patient, (host, chunk.rows.qrs_uv[0].tolist()))
    return list(hosts.values())


def _score_occlusion(
    study: Study, noise: Samples, occlusion: Occlusion, host: GraftHost, qrs_uv: list[float]
) -> OcclusionScores:
    run_analysis = partial(analyze, model=study.model, threads=1)
    recording = add_noise(add_occlusion(host, occlusion, INFLATION_S), noise, SNR_DB, qrs_uv)
    deflation_s = INFLATION_S + occlusion.duration_s
    territories, by_lead_set = [], {}
    for name, leads in LEAD_SETS.items():
        episodes = run_analysis(select_leads(recording, leads)).episodes
        ischemic = [episode for episode in episodes if episode.kind == EpisodeKind.ISCHEMIC]
        inside = [item for item in ischemic if item.onset_s < deflation_s and item.offset_s > INFLATION_S]
        territory = max(inside, key=lambda episode: abs(episode.peak_uv)).territory if inside else None
        territories.append(territory)
        by_lead_set[name] = {
            "found": float(bool(inside)),
            "right_territory": float(territory == occlusion.territory),
            "wrong_territory": float(territory not in (None, occlusion.territory)),
            "outside": float(len(ischemic) - len(inside)),
        }

    at_hook_up = {}
    for name, excerpt in _cut_hook_up_excerpts(recording, occlusion, deflation_s).items():
        subtypes = {finding.subtype for finding in run_analysis(excerpt).findings}
        is_raised = not subtypes.isdisjoint((FindingSubtype.ST_ELEVATION, FindingSubtype.ST_DEPRESSION))
        is_mentioned = FindingSubtype.EARLY_REPOLARISATION in subtypes
        at_hook_up[name] = {"raised": float(is_raised), "mentioned": float(is_mentioned)}
    return OcclusionScores(territories[0], by_lead_set, at_hook_up)


def _cut_hook_up_excerpts(recording: Recording, occlusion: Occlusion, stop_s: float) -> dict[str, Recording]:
    if occlusion.plateau_uv.max() < HOLTER_RULE_UV:
        return {}
    signals_mv = [recording.read(name, stop_s - _HOOK_UP_S, stop_s) for name in recording.lead_names]
    excerpt = replace_samples(replace(recording, duration_s=_HOOK_UP_S), recording.leads, signals_mv)
    single = select_leads(excerpt, [STANDARD_LEADS[occlusion.plateau_uv.argmax()]])
    return {
        "12 leads": excerpt,
        "The most elevated lead alone": single,
        "That lead, unnamed": replace(single, leads=(replace(single.leads[0], name="ECG"),)),
    }


def _estimate_means(scores: list[dict[str, float]]) -> dict[str, Estimate]:
    columns = {key: np.array([score[key] for score in scores]) for key in scores[0]}
    return bootstrap_metrics(
        lambda weights: {key: compute_weighted_mean(values, weights) for key, values in columns.items()},
        len(scores),
    )
