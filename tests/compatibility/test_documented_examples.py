"""The examples in the user docs of release 0.1.0, on simulated files with the names that they use.

Examples that download, train, install or open the window are left out.
"""

import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from isoline.recordings.simulation import StChange, simulate, write_edf
from isoline_app.cli import main
from tests.support.writers import generate_spike_counts, write_lines, write_wfdb

# In order: each command may use the files and the workspace that the earlier ones leave.
COMMANDS = (
    ("isoline info holter.edf", None),
    ("isoline analyze holter.edf --out results", "results/holter/episodes.csv"),
    ("isoline analyze recordings/ --out results/", "results/recordings.csv"),
    ("isoline analyze cohort/ extra/a.hea --out results --beats", "results/a/beats.csv"),
    ("isoline explain holter.edf --at 2495 --out why.png", "why.png"),
    ("isoline explain holter.edf --at 2495 --out why.json", "why.json"),
    ("isoline report holter.edf --out report.pdf", "report.pdf"),
    ('isoline import holter.edf labels.csv --reviewer "Reader A"', None),
    ("isoline export --out study", "study/episodes.csv"),
    (
        'isoline export --out study --format wfdb --decision confirmed --kind ischemic --reviewer "Reader A"',
        "study/*.hea",
    ),
    ("isoline risk patients.csv --out risk.csv", "risk.csv"),
    ("isoline models", None),
    ("isoline restore --list", None),
)
SCRIPTS = {
    "readme": """
import isoline

analysis = isoline.analyze(isoline.open_recording("holter.edf"))
for episode in analysis.episodes:
    print(episode.onset_s, episode.offset_s, episode.kind, episode.peak_uv)
""",
    "annotation": """
import isoline

recording = isoline.open_recording("holter.edf")
with isoline.Store() as store:
    isoline.import_labels(store, recording, "labels.csv", "Reader A", complete=True)

    session = isoline.ReviewSession(store, store.recordings.register(recording), "Reader B")
    session.set_analysis(isoline.analyze(recording))
    session.reject(session.episodes[0].key, "posture")
    session.add(onset_s=3600, offset_s=3900)

    for pair in isoline.measure_agreement(store):
        print(pair.first, pair.second or "model", pair.kappa)
    isoline.export_reviews(store, "study", "edf", decisions=["confirmed"])
""",
    "formats": """
import isoline

recording = isoline.open_recording("patch.txt", isoline.ReadOptions(unit="uV", rate_hz=250))
""",
    "reference": """
import isoline

recording = isoline.open_recording("day.edf")
print(recording.lead_names, recording.duration_s, recording.gaps_s)
strip_mv = recording.read("V5", 600, 610)

analysis = isoline.analyze(recording)
print(analysis.analysable_s, [finding.text for finding in analysis.findings])
for episode in analysis.episodes:
    print(episode.kind, episode.onset_s, episode.offset_s, episode.leads, episode.peak_uv)

why = isoline.explain(recording, analysis, analysis.episodes[0].extremum_s)
print(why.sentence, why.segment_shares)
""",
    "risk": """
import isoline

patient = isoline.Covariates(age_years=71, sex="male", killip_class=2)
estimate = isoline.estimate_risk(patient)
print(estimate.probability, estimate.low, estimate.high, estimate.stratum, estimate.odds_ratios)

analysis = isoline.analyze(isoline.open_recording("holter.edf"))
risk = isoline.assess_risk(analysis, isoline.Reperfusion(600, "angioplasty", patient))
for reading in risk.course.readings:
    print(reading.minutes, reading.resolution_percent, reading.resolution_class)
print(risk.stratum, risk.timi, risk.course.resolution.renewed)
""",
}
EXPECTED_OUTPUT = {
    "readme": "ischemic",
    "annotation": "Reader A model",
    "formats": "",
    "reference": "'st':",
    "risk": "TimiScore(",
}


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    write_edf(simulate(4000, st_changes=[StChange(2300, 2700, {"V5": -300})]), directory / "holter.edf")
    shutil.copy(directory / "holter.edf", directory / "day.edf")
    for name in ("recordings", "cohort"):
        (directory / name).mkdir()
        write_edf(simulate(30), directory / name / "short.edf")
    write_wfdb(directory / "extra" / "a.hea", generate_spike_counts())
    write_lines(directory / "patch.txt", "II", *(f"{1000 * mv:.0f}" for mv in simulate(30).recording.read(0)))
    write_lines(directory / "labels.csv", "onset_s,offset_s,kind", "2300,2700,ischemic")
    write_lines(directory / "patients.csv", "age_years,sex", "71,male")
    return directory


@pytest.fixture(autouse=True)
def working_directory(input_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(input_directory, tmp_path / "examples"))


def test_documented_commands_in_order_succeed_and_write_their_files(qapp):
    for command, output_pattern in COMMANDS:
        _, *arguments = shlex.split(command)
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, f"{command}: {result.output}"
        assert list(Path().glob(output_pattern)) if output_pattern else result.output, command


@pytest.mark.parametrize("page", SCRIPTS)
def test_documented_script_runs_and_prints_its_result(page, capsys):
    namespace = {}
    exec(SCRIPTS[page], namespace)
    assert EXPECTED_OUTPUT[page] in capsys.readouterr().out
    assert "recording" in namespace or namespace["analysis"].episodes
