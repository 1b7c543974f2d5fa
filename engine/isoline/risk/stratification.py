"""The stratum over time, by rule. The ST course gives no probability, because none was validated."""

from dataclasses import dataclass

from isoline.clinical import ST_RESOLUTION_EDGES_PERCENT
from isoline.risk.course import Course
from isoline.risk.model import Stratum
from isoline.risk.reperfusion_entry import Reperfusion, Treatment
from isoline.risk.st_resolution import ResolutionClass

FAILED_FROM_MINUTES = {Treatment.ANGIOPLASTY: 60, Treatment.THROMBOLYSIS: 90}
ROLLING_RULE = (
    f"The stratum starts from the model. ST resolution under {ST_RESOLUTION_EDGES_PERCENT[0]:.0f}% at a "
    f"reading from {FAILED_FROM_MINUTES[Treatment.ANGIOPLASTY]} minutes after angioplasty, or "
    f"{FAILED_FROM_MINUTES[Treatment.THROMBOLYSIS]} after thrombolysis, raises it one step. Renewed "
    "elevation (1 mm above a lead's lowest level, for a minute) raises it to high. It is never lowered. "
    "This rule has not been validated against outcomes, and does not change the probability."
)


@dataclass(frozen=True)
class StratumStep:
    time_s: float
    stratum: Stratum
    reason: str


def compute_stratum_steps(
    start: Stratum, reperfusion: Reperfusion, course: Course
) -> tuple[StratumStep, ...]:
    """In time order. A reason is listed even when the stratum is high already."""
    increases = [
        (reading.time_s, 1, f"failed ST resolution at {reading.minutes} min")
        for reading in course.readings
        if reading.minutes >= FAILED_FROM_MINUTES[reperfusion.treatment]
        and reading.resolution_class is ResolutionClass.NONE
    ][:1]
    increases += [
        (renewed.onset_s, len(Stratum), f"renewed ST elevation in {renewed.lead}")
        for renewed in course.resolution.renewed[:1]
    ]
    strata = list(Stratum)
    steps = [StratumStep(reperfusion.time_s, start, "the model")]
    for time_s, increment, reason in sorted(increases):
        rank = min(strata.index(steps[-1].stratum) + increment, len(strata) - 1)
        steps.append(StratumStep(time_s, strata[rank], reason))
    return tuple(steps)
