"""The processor time of the network's beat and inter-beat levels, which dominate inference."""

import time

from tests.benchmarks.peers import DAY_S

_BATCH_SIZE = 32


def measure_window_graph_per_lead_day_s(path, directory):
    """Processor seconds for the bundled model, and for an untrained export of the `paper` preset."""
    import numpy as np
    import torch

    from isoline.analysis.model.manifest import write_manifest
    from isoline.analysis.model.registry import load_model
    from isoline.analysis.model.window_inputs import build_window_inputs
    from isoline.learning.export.onnx_graphs import export_graph
    from isoline.learning.network.config import PRESETS
    from isoline.learning.network.window_level import WindowEncoder, WindowOutput
    from isoline.recordings.loader import open_recording
    from isoline.signal.chunks import measure_chunk
    from isoline.signal.measurements import ROW_S, Quality

    chunk = measure_chunk(open_recording(path), 0, 2 * _BATCH_SIZE)
    row, lead = np.nonzero(chunk.rows.quality == Quality.READABLE)
    inputs = build_window_inputs(chunk, row[:_BATCH_SIZE], lead[:_BATCH_SIZE])
    example = {name: torch.from_numpy(values[:4]) for name, values in inputs._asdict().items()}
    outputs = WindowOutput._fields
    export_graph(WindowEncoder(PRESETS["paper"]), example, [0], outputs, directory / "window.onnx")
    bundled = load_model()
    write_manifest(directory, bundled.manifest)

    def measure_s(bundle, batch_count):
        bundle.run("window", inputs._asdict())
        start_time = time.process_time()
        for _ in range(batch_count):
            bundle.run("window", inputs._asdict())
        return (time.process_time() - start_time) * DAY_S / (batch_count * _BATCH_SIZE * ROW_S)

    return measure_s(bundled, 50), measure_s(load_model(directory), 2)
