"""The processor time of the network and of the whole analysis."""

import platform
import time
from collections.abc import Mapping
from pathlib import Path

from isoline.analysis.measurement import measure_recording
from isoline.analysis.model.bundle import Bundle
from isoline.analysis.model.manifest import read_manifest
from isoline.analysis.pipeline import interpret_measurements
from isoline.common.arrays import Array
from isoline.common.time_constants import DAY_S
from isoline.learning.datasets import ltstdb
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.study import Study
from isoline.learning.evaluation.tables import format_table
from isoline.learning.network.hierarchy import load_network

RECORD_COUNT = 4


class _TimedBundle(Bundle):
    network_s = 0.0

    def run(self, graph: str, inputs: Mapping[str, Array]) -> dict[str, Array]:
        started_s = time.process_time()
        outputs = super().run(graph, inputs)
        self.network_s += time.process_time() - started_s
        return outputs


def evaluate_section(study: Study) -> Section:
    bundle = _TimedBundle(study.model, read_manifest(study.model))
    warm_up, *recordings = (
        record.open() for record in ltstdb.list_records(study.data_directory)[: RECORD_COUNT + 1]
    )
    interpret_measurements(warm_up, measure_recording(warm_up, bundle, threads=1), bundle)
    bundle.network_s, started_s, lead_days = 0.0, time.process_time(), 0.0
    for recording in recordings:
        analysis = interpret_measurements(recording, measure_recording(recording, bundle, threads=1), bundle)
        lead_days += sum(analysis.analysable_s_by_lead.values()) / DAY_S
    total_s = time.process_time() - started_s
    weight_count = sum(weights.numel() for weights in load_network(bundle).parameters())
    blocks = [
        f"Processor time on one core ({_get_processor_name()}), over {lead_days * 24:.0f} readable hours "
        f"of the long records, with the graphs already loaded. The network has {weight_count:,} weights.",
        format_table(
            ["Part", "Processor seconds per lead and day"],
            [
                ["The whole network", bundle.network_s / lead_days],
                ["The whole analysis", total_s / lead_days],
            ],
            decimals=1,
        ),
    ]
    return Section(blocks)


def _get_processor_name() -> str:
    cpuinfo_path = Path("/proc/cpuinfo")
    lines = cpuinfo_path.read_text(encoding="utf-8").splitlines() if cpuinfo_path.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
