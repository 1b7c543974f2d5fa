"""Detects QRS complexes in all usable leads at once.

Detection uses the energy envelope of the band-passed signal, so it is invariant to a lead's polarity.
A peak's `height` is its amplitude relative to the typical QRS. Its `band_ratio` is the ratio of its
low-frequency amplitude to its QRS-band amplitude, which is high for T waves and ventricular beats.
"""

from dataclasses import dataclass

import numpy as np

from isoline.common.arrays import Array, pad_constant, view_windows
from isoline.common.rolling_statistics import compute_rolling_median
from isoline.signal.filtering import BlockFilter, design_gaussian_kernel
from isoline.signal.measurements import Floats
from isoline.signal.traces import FS_HZ, Traces

_DECIMATION = 2
_ENVELOPE_HZ = FS_HZ // _DECIMATION
# Both bands are differences of Gaussians, with peak gain near 17 Hz and 4 Hz.
_QRS_BAND_PASS = BlockFilter.from_kernel(
    2 * (design_gaussian_kernel(1.0, 6) - design_gaussian_kernel(1.7, 6))
)
_LOW_BAND_KERNEL = (design_gaussian_kernel(3.0, 18) - design_gaussian_kernel(9.0, 18)).astype(np.float32)
_LOW_BAND_PASS = BlockFilter.from_kernel(_LOW_BAND_KERNEL, _DECIMATION)
_ENVELOPE_LOW_PASS = BlockFilter.from_kernel(design_gaussian_kernel(3.0, 9), _DECIMATION)
_EPSILON = 1e-12

_MIN_ENVELOPE_UV = 4.0
"""Corresponds to a QRS of about 50 uV peak to peak."""
_LEVEL_WINDOW_S = (5, 3)
"""The span of the QRS level's rolling median, before and after each second."""
_LEVEL_HOLD_LAGS_S = (8, 16)
_LEVEL_HOLD_FRACTION = 0.5
_MAX_LEVEL_HOLD_RATIO = 12
_MIN_NOISE_FLOOR_UV = 0.5
_MAX_NOISE_CREST_FACTOR, _MAX_NOISE_LEVEL_UV = 3.0, 50.0
"""A lead with a lower ratio of level to noise floor, and a level below this, holds only noise."""
_MIN_SLOW_QRS_BAND_RATIO, _MIN_SLOW_QRS_LOW_BAND_UV = 1.8, 40.0
"""A wide or low QRS has a low crest factor too, but far more amplitude than noise in the low band."""
_LONE_BEAT_FACTOR = 2.0
_HALF_WEIGHT_SNR = 8.0
_SNR_EXPONENT = 4

_REFRACTORY_S = 0.2
_DETECTION_HEIGHT = 0.4
_SEARCH_BACK_HEIGHT = 0.13
_SEARCH_BACK_SNR = 2.5
_SEARCH_BACK_RR_RATIO = 1.5
_SEARCH_BACK_MARGIN_RR_RATIOS = (0.7, 0.5)
"""The minimum distance of a recovered beat from the previous beat and from the next."""
_MAX_RR_S = 3.0
_RR_HISTORY_BEATS = 7
_PASS_COUNT = 2

# The windows in which a peak may be the T wave of the previous beat, or the P wave of the next.
_T_WINDOW_S, _T_WINDOW_RR_RATIO = 0.36, 0.6
_P_WINDOW_S, _P_WINDOW_RR_RATIO = 0.3, 0.5
_MAX_WAVE_HEIGHT_RATIO = 0.55
_MAX_NEIGHBOUR_HEIGHT = 1.3
# A T wave as high as the QRS is recognized by its band ratio, absolute and relative to the previous peak's.
_TALL_T_WINDOW_S, _MAX_TALL_T_HEIGHT_RATIO = 0.4, 1.1
_MIN_T_BAND_RATIO, _MIN_T_BAND_RATIO_FACTOR = 1.3, 2.0
_BAND_RATIO_OFFSET = 0.01
# An artefact divides one RR interval in two, and is either low or close to a beat.
_MAX_SPLIT_RR_RATIO, _MAX_ARTEFACT_HEIGHT, _MAX_ARTEFACT_DISTANCE_S = 1.2, 0.75, 0.3
# Consecutive complexes of a ventricular run are close, and similar in log band ratio and in log height.
_MAX_RUN_RR_S, _RUN_BAND_RATIO_TOLERANCE, _RUN_HEIGHT_TOLERANCE = 0.5, 0.4, 0.2

# A ventricular beat on a T wave has far more low-band amplitude than the recent beats and their T waves.
_MIN_ECTOPIC_HEIGHT, _MIN_ECTOPIC_LOW_BAND_RATIO, _MIN_ECTOPIC_RR_S = 0.6, 1.6, 0.26
_MIN_ECTOPIC_PREVIOUS_RATIO, _LOW_BAND_HISTORY_PEAKS = 0.6, 20
# So is a peak between two others, if all three have a band ratio well above that of the recent beats.
_MIN_RUN_BAND_RATIO_FACTOR = 1.6
# A low peak is a QRS if it has the band ratio of both neighbouring beats and lies about midway between them.
_MIN_SMALL_HEIGHT, _MIN_SMALL_SNR, _SMALL_BAND_RATIO_TOLERANCE = 0.3, 3.0, 0.25
_MIN_SMALL_RR_S, _MAX_SMALL_RR_ASYMMETRY = 0.4, 0.1
# A paced QRS has little energy in the QRS band, so after a spike its low-band amplitude counts too.
_MAX_CAPTURE_DELAY_S, _CAPTURE_LOW_BAND_FACTOR = 0.2, 0.7

_CENTROID_HALF_WIDTH = 6
_CENTROID_ITERATIONS = 3


@dataclass(frozen=True)
class Detections:
    position: Array
    """The energy centroid of each complex, in fractional samples of the traces."""
    lead_weight: Floats
    """[lead, second]: from 0 to 1, increasing with the lead's signal-to-noise ratio."""
    lead_level_uv: Floats
    """[lead, second]: the typical peak amplitude of the lead's QRS envelope."""
    peak_uv: Floats
    noise_floor_uv: Floats
    """[lead, second]: the envelope's maximum, and its level between beats."""


def detect_beats(traces: Traces) -> Detections:
    band_uv = _QRS_BAND_PASS(traces.uv)
    power = _ENVELOPE_LOW_PASS(np.square(band_uv, out=band_uv))
    usable = (traces.fault[:, ::_DECIMATION] == 0).reshape(len(power), -1, _ENVELOPE_HZ)
    power = power.reshape(usable.shape) * usable
    peak_uv = np.sqrt(power.max(axis=-1))
    level_uv, noise_floor_uv = _estimate_levels(power, peak_uv, usable)
    weight = _compute_lead_weights(level_uv, noise_floor_uv)

    # Weights are normalized per sample, so that the other leads take over as soon as one has a fault.
    weight_sum = np.maximum((weight[..., None] * usable).sum(axis=0), _EPSILON)
    gain = weight * _compute_beat_level_uv(traces.uv, level_uv, peak_uv, noise_floor_uv) ** -2
    envelope = (np.einsum("lst,ls->st", power, gain) / weight_sum).ravel()
    noise_height = np.sqrt((gain * noise_floor_uv**2).sum(axis=0) / np.maximum(weight.sum(axis=0), _EPSILON))

    peak = _find_peaks(envelope)
    second = peak // _ENVELOPE_HZ
    height = np.sqrt(envelope[peak])
    low_band = _measure_low_band(traces.uv, peak * _DECIMATION, gain[:, second] / weight_sum.ravel()[peak])
    band_ratio = low_band / height + _BAND_RATIO_OFFSET
    peak_s = traces.start_s + peak / _ENVELOPE_HZ
    follows_spike = np.searchsorted(traces.spike_s, peak_s) > np.searchsorted(
        traces.spike_s, peak_s - _MAX_CAPTURE_DELAY_S
    )
    height[follows_spike] = np.maximum(height, np.minimum(_CAPTURE_LOW_BAND_FACTOR * low_band, 1))[
        follows_spike
    ]
    peak = peak[_select_beats(peak, height, band_ratio, noise_height[second])]
    return Detections(
        _find_centroids(envelope, peak) * _DECIMATION, weight, level_uv, peak_uv, noise_floor_uv
    )


def _estimate_levels(power: Floats, peak_uv: Floats, usable: Array) -> tuple[Floats, Floats]:
    """Returns the envelope's QRS level and its noise floor between beats, per lead and second."""
    is_complete = usable[..., 0] & usable[..., -1] & usable[..., _ENVELOPE_HZ // 2]
    peak_uv = pad_constant(peak_uv, 1, 0, 0)
    peak_uv = np.where(is_complete, np.maximum(peak_uv[:, 1:], peak_uv[:, :-1]), np.nan)
    level_uv = compute_rolling_median(peak_uv, *_LEVEL_WINDOW_S)
    # Holding an earlier level keeps P waves and noise from being detected during asystole.
    held_uv = np.fmax(*(_delay(level_uv, lag_s) for lag_s in _LEVEL_HOLD_LAGS_S))
    level_uv = np.fmax(level_uv, _LEVEL_HOLD_FRACTION * held_uv.clip(None, _MAX_LEVEL_HOLD_RATIO * level_uv))
    # The fourth lowest of ten evenly spaced samples in each second.
    noise_uv = np.sqrt(np.sort(power[..., 2::5], axis=-1)[..., 3])
    noise_floor_uv = np.fmax(compute_rolling_median(np.where(is_complete, noise_uv, np.nan), 1, 1), 0)
    return np.fmax(level_uv, 0), noise_floor_uv


def _compute_beat_level_uv(uv: Floats, level_uv: Floats, peak_uv: Floats, noise_floor_uv: Floats) -> Floats:
    """The level at which beats are expected. It is infinite where a lead holds only noise."""
    steady_floor_uv = compute_rolling_median(noise_floor_uv, *_LEVEL_WINDOW_S)
    noise_level_uv = np.minimum(_MAX_NOISE_CREST_FACTOR * steady_floor_uv, _MAX_NOISE_LEVEL_UV)
    # A lone beat in asystole does not raise the level, but its peak is far above the noise.
    lone_level_uv = np.where(peak_uv > _LONE_BEAT_FACTOR * noise_level_uv, peak_uv, np.inf)
    is_noise = level_uv <= noise_level_uv
    for lead in np.flatnonzero((is_noise & (level_uv > 0)).any(axis=1)):
        is_noise[lead] &= ~_has_slow_complexes(uv[lead], level_uv[lead])
    return np.maximum(np.where(is_noise, lone_level_uv, level_uv), _MIN_ENVELOPE_UV / _DETECTION_HEIGHT)


def _has_slow_complexes(lead_uv: Floats, level_uv: Floats) -> Array:
    """Per second: whether most of the seconds around it hold a wave that is too large and slow for noise."""
    peak_uv = np.abs(_LOW_BAND_PASS(lead_uv)).reshape(-1, _ENVELOPE_HZ).max(axis=-1)
    low_band_uv = compute_rolling_median(
        np.where(peak_uv > _MIN_NOISE_FLOOR_UV, peak_uv, np.nan), *_LEVEL_WINDOW_S
    )
    limit_uv = np.maximum(_MIN_SLOW_QRS_BAND_RATIO * level_uv, _MIN_SLOW_QRS_LOW_BAND_UV)
    return (level_uv > 0) & (low_band_uv > limit_uv)


def _delay(values: Floats, lag: int) -> Floats:
    return pad_constant(values, lag, 0, np.nan)[:, : values.shape[1]]


def _compute_lead_weights(level_uv: Floats, noise_floor_uv: Floats) -> Floats:
    """The weight saturates at a high SNR, so the fiducial does not drift with the noise of clean leads."""
    snr_term = (level_uv / (noise_floor_uv + _MIN_NOISE_FLOOR_UV)) ** _SNR_EXPONENT
    return snr_term / (snr_term + _HALF_WEIGHT_SNR**_SNR_EXPONENT)


def _find_peaks(envelope: Floats) -> Array:
    """Local maxima, after non-maximum suppression within the refractory period."""
    radius = round(_REFRACTORY_S * _ENVELOPE_HZ)
    inner = envelope[radius:-radius]
    is_maximum = (inner > envelope[radius - 1 : -radius - 1]) & (inner >= envelope[radius + 1 : -radius + 1])
    peak = np.flatnonzero(is_maximum & (inner > _SEARCH_BACK_HEIGHT**2)) + radius
    power = envelope[peak]
    is_suppressed = np.zeros(len(peak), bool)
    for lag in (1, 2):
        is_close = peak[lag:] - peak[:-lag] <= radius
        is_suppressed[lag:] |= is_close & (power[:-lag] >= power[lag:])
        is_suppressed[:-lag] |= is_close & (power[lag:] > power[:-lag])
    return peak[~is_suppressed]


def _measure_low_band(uv: Floats, centre: Array, lead_gain: Floats) -> Floats:
    """The amplitude in the low-frequency band at each sample `centre`, as an RMS over the leads."""
    length = len(_LOW_BAND_KERNEL)
    low_band_uv = view_windows(uv, length)[:, centre - length // 2] @ _LOW_BAND_KERNEL
    return np.sqrt(np.einsum("lp,lp->p", low_band_uv**2, lead_gain))


def _select_beats(sample: Array, height: Floats, band_ratio: Floats, noise_height: Floats) -> Array:
    """Returns the indices of the peaks that are beats."""
    beats = np.flatnonzero(height > _DETECTION_HEIGHT)
    if len(beats) == 0:
        return beats
    is_ectopic = np.zeros(len(height), bool)
    is_ectopic[beats] = _is_ventricular_complex(sample[beats], height[beats], band_ratio[beats])
    for _ in range(_PASS_COUNT):
        is_false = _is_false_detection(sample[beats], height[beats], band_ratio[beats])
        beats = beats[is_ectopic[beats] | ~is_false]
    beats = _add_small_beats(beats, sample, height, band_ratio, noise_height)
    for _ in range(_PASS_COUNT):
        beats = _search_back(beats, sample, height, noise_height)
    return beats


def _is_ventricular_complex(sample: Array, height: Floats, band_ratio: Floats) -> Array:
    """Marks the peaks that `_is_false_detection` must not reject."""
    low_band = pad_constant(height * band_ratio, 1, 0, np.nan)
    # The larger of two successive peaks is the T wave, where T waves are detected.
    usual_low_band = compute_rolling_median(np.fmax(low_band[1:], low_band[:-1]), _LOW_BAND_HISTORY_PEAKS, 0)
    is_large = (height > _MIN_ECTOPIC_HEIGHT) & (low_band[1:] > _MIN_ECTOPIC_LOW_BAND_RATIO * usual_low_band)
    is_large &= low_band[1:] > _MIN_ECTOPIC_PREVIOUS_RATIO * low_band[:-1]
    is_large &= height > _MIN_ECTOPIC_PREVIOUS_RATIO * pad_constant(height, 1, 0, np.nan)[:-1]

    ratios = pad_constant(band_ratio, 1, 0, np.nan)
    usual_ratio = compute_rolling_median(np.fmin(ratios[1:], ratios[:-1]), _LOW_BAND_HISTORY_PEAKS, 0)
    is_wide = pad_constant(band_ratio > _MIN_RUN_BAND_RATIO_FACTOR * usual_ratio, 1, 1, False)
    is_separate = pad_constant(np.diff(sample) > _MIN_ECTOPIC_RR_S * _ENVELOPE_HZ, 1, 1, True)
    in_run = is_wide[:-2] & is_wide[1:-1] & is_wide[2:] & is_separate[1:]
    return (is_large | in_run) & is_separate[:-1]


def _add_small_beats(
    beats: Array, sample: Array, height: Floats, band_ratio: Floats, noise_height: Floats
) -> Array:
    """Recovers the low beats of an alternating QRS, which halve the rate and so escape the search-back."""
    if len(beats) < 2:
        return beats
    peak = np.arange(beats[0], beats[-1])
    following = np.searchsorted(beats, peak, "right")
    neighbours = np.stack([beats[following - 1], beats[following]])
    rr_s = np.abs(sample[neighbours] - sample[peak]) / _ENVELOPE_HZ
    is_small = height[peak] > np.maximum(_MIN_SMALL_HEIGHT, _MIN_SMALL_SNR * noise_height[peak])
    is_small &= (rr_s.min(axis=0) > _MIN_SMALL_RR_S) & (rr_s.max(axis=0) < _MAX_RR_S)
    is_small &= np.ptp(rr_s, axis=0) < _MAX_SMALL_RR_ASYMMETRY * rr_s.sum(axis=0)
    is_small &= np.abs(band_ratio[neighbours] - band_ratio[peak]).max(axis=0) < _SMALL_BAND_RATIO_TOLERANCE
    return np.union1d(beats, peak[is_small])


def _compute_median_rr_s(rr_s: Array) -> Array:
    return compute_rolling_median(np.where(rr_s < _MAX_RR_S, rr_s, np.nan), _RR_HISTORY_BEATS, 0)


def _is_false_detection(sample: Array, height: Floats, band_ratio: Floats) -> Array:
    """Marks T waves, P waves and artefacts."""
    rr_s = pad_constant(np.diff(sample) / _ENVELOPE_HZ, 1, 1, np.nan)
    before_s, after_s, median_rr_s = rr_s[:-1], rr_s[1:], _compute_median_rr_s(rr_s)[:-1]
    heights, band_ratios = pad_constant(height, 1, 1, np.nan), pad_constant(band_ratio, 1, 1, np.nan)
    limited_heights = np.minimum(heights, _MAX_NEIGHBOUR_HEIGHT)
    previous_height, next_height = limited_heights[:-2], limited_heights[2:]

    is_t_wave = before_s < np.fmin(_T_WINDOW_S, _T_WINDOW_RR_RATIO * median_rr_s)
    is_t_wave &= height < _MAX_WAVE_HEIGHT_RATIO * previous_height
    is_p_wave = after_s < np.fmin(_P_WINDOW_S, _P_WINDOW_RR_RATIO * median_rr_s)
    is_p_wave &= height < _MAX_WAVE_HEIGHT_RATIO * next_height

    # The first beat of a ventricular run also resembles a tall T wave, but a similar complex follows it.
    in_run = np.abs(np.log(band_ratios[2:] / band_ratio)) < _RUN_BAND_RATIO_TOLERANCE
    in_run &= after_s < _MAX_RUN_RR_S
    is_tall_t = ~in_run & (
        band_ratio > np.fmax(_MIN_T_BAND_RATIO, _MIN_T_BAND_RATIO_FACTOR * band_ratios[:-2])
    )
    is_tall_t &= (before_s < _TALL_T_WINDOW_S) & (height < _MAX_TALL_T_HEIGHT_RATIO * previous_height)

    height_error = np.abs(np.log(heights))
    is_artefact = (height_error[1:-1] > height_error[:-2]) & (height_error[1:-1] > height_error[2:])
    is_artefact &= before_s + after_s < _MAX_SPLIT_RR_RATIO * median_rr_s
    is_artefact &= (height < _MAX_ARTEFACT_HEIGHT) | (
        np.minimum(before_s, after_s) < _MAX_ARTEFACT_DISTANCE_S
    )

    # A fast ventricular run also divides RR intervals, but its wide complexes have equal heights.
    in_run &= band_ratio > 2 * _MIN_T_BAND_RATIO
    in_run &= np.abs(np.log(heights[2:] / height)) < _RUN_HEIGHT_TOLERANCE
    return (is_t_wave | is_tall_t | is_p_wave | is_artefact) & ~in_run


def _search_back(beats: Array, sample: Array, height: Floats, noise_height: Floats) -> Array:
    """Adds to `beats` the highest undetected peak of each RR interval that is too long."""
    if len(beats) < 3:
        return beats
    all_rr_s = np.diff(sample[beats]) / _ENVELOPE_HZ
    peak = np.arange(beats[0], beats[-1])
    interval = np.searchsorted(beats, peak, "right") - 1
    rr_s, median_rr_s = all_rr_s[interval], _compute_median_rr_s(all_rr_s)[interval]
    elapsed_s = (sample[peak] - sample[beats[interval]]) / _ENVELOPE_HZ
    before_s, after_s = (ratio * median_rr_s for ratio in _SEARCH_BACK_MARGIN_RR_RATIOS)
    is_candidate = (rr_s > _SEARCH_BACK_RR_RATIO * median_rr_s) & (rr_s < _MAX_RR_S)
    is_candidate &= (elapsed_s > np.minimum(_T_WINDOW_S, before_s)) & (rr_s - elapsed_s > after_s)
    peak = peak[is_candidate & (height[peak] > _SEARCH_BACK_SNR * noise_height[peak])]
    peak = peak[np.argsort(-height[peak], kind="stable")]
    _, highest = np.unique(interval[peak - beats[0]], return_index=True)
    return np.sort(np.concatenate([beats, peak[highest]]))


def _find_centroids(envelope: Floats, peak: Array) -> Array:
    """Mean shift. Unlike the peak, the centroid moves continuously when the S wave outgrows the R wave."""
    offset = np.arange(-_CENTROID_HALF_WIDTH - 1, _CENTROID_HALF_WIDTH + 2, dtype=np.float32)
    segments = view_windows(envelope, len(offset))[peak - _CENTROID_HALF_WIDTH - 1]
    centre = np.zeros(len(peak), np.float32)
    for _ in range(_CENTROID_ITERATIONS):
        weights = segments * np.maximum(1 - ((offset - centre[:, None]) / _CENTROID_HALF_WIDTH) ** 2, 0)
        centre = np.einsum("bt,t->b", weights, offset) / np.einsum("bt->b", weights)
    return peak + centre.astype(np.float64)
