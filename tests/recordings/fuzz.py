"""The long fuzzing run of the readers, under CPU time and memory limits (Linux).

    python -m tests.recordings.fuzz [COUNT [FIRST_SEED]]

With ISOLINE_DATA set, the real files of its `formats` directory are mutated too.
"""

import os
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from random import Random

from tests.support.mutations import read_mutated_file, write_sample_files

MEMORY_LIMIT_BYTES = 1 << 30
CPU_TIMEOUT_S = 5
REAL_FILES = (
    *(
        "wfdb/binformats.hea",
        "wfdb/flacformats.hea",
        "wfdb/mixedsignals.hea",
        "wfdb/test01_00s_skewframe.hea",
    ),
    *("wfdb/multi-segment/041s/041s.hea", "faros/faros180_500hz.EDF", "edf/edfPlusD.edf"),
    *("apple_watch/ecg_redacted.csv", "polar/synthetic_sensorlogger_gapped.txt"),
)


class CpuTimeout(BaseException):
    pass


def raise_timeout(*_):
    raise CpuTimeout


def copy_real_files(directory):
    if "ISOLINE_DATA" not in os.environ:
        return []
    shutil.copytree(Path(os.environ["ISOLINE_DATA"], "formats"), directory)
    paths = [directory / name for name in REAL_FILES]
    return [(path, [path, path, *sorted(path.parent.glob(f"{path.stem}*"))]) for path in paths]


def main(count=10_000, first_seed=0):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    signal.signal(signal.SIGPROF, raise_timeout)
    outcomes, slowest_s = Counter(), 0.0
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        samples = write_sample_files(directory / "written") + copy_real_files(directory / "real")
        for seed in range(first_seed, first_seed + count):
            # Saved read options would leak from one case to the next.
            shutil.rmtree(directory / "workspace", ignore_errors=True)
            os.environ["ISOLINE_WORKSPACE"] = str(directory / "workspace")
            path, files = samples[seed % len(samples)]
            started_s = time.process_time()
            signal.setitimer(signal.ITIMER_PROF, CPU_TIMEOUT_S)
            try:
                outcomes["read" if read_mutated_file(path, files, Random(seed)) else "rejected"] += 1
            except (Exception, CpuTimeout) as error:
                outcomes["failures"] += 1
                frame = traceback.extract_tb(error.__traceback__)[-1]
                print(f"seed {seed}, {path.name}: {error!r} at {Path(frame.filename).name}:{frame.lineno}")
            signal.setitimer(signal.ITIMER_PROF, 0)
            slowest_s = max(slowest_s, time.process_time() - started_s)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{dict(outcomes)}; slowest {slowest_s:.2f} s; peak memory {peak_mb:.0f} MB")
    return 1 if outcomes["failures"] else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
