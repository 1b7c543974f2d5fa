import csv

import pytest
from click.testing import CliRunner

from isoline.recordings.recording import PatientHeader
from isoline.review.reperfusion import load_recorded_outcomes, save_reperfusion
from isoline.review.store.store import Store
from isoline.risk.reperfusion_entry import Reperfusion
from isoline_app.cli import main
from tests.support.reviews import create_blank_recording

CLEAN = """\
id,age_years,sex,systolic_bp_mmhg,killip_class,infarct_location,weight_kg,diabetes
A,54.5,male,135,1,inferior,82.5,no
B,78,female,92,3,anterior,,yes
"""
SPREADSHEET = """\
\ufeffWard 4, reperfusion audit;;;;;;;
;;;;;;;
id;Age (years);SEX;Systolic BP (mmHg);Killip class;Infarct Location;Weight;Diabetes\r
A;54,5;M;135,0;I;Inferior;82,5 kg;No\r
;;;;;;;
B;78;Female ;92;III;ANTERIOR;n/a;TRUE\r
"""


@pytest.fixture
def score(tmp_path):
    def score(text):
        (tmp_path / "in.csv").write_bytes(text.encode())
        result = CliRunner().invoke(
            main, ["risk", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out.csv")]
        )
        return result, list(csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()))

    return score


def test_risk_command_spreadsheet_export_equals_clean_table(score):
    result, clean = score(CLEAN)
    assert result.exit_code == 0
    assert "no column for heart_rate_bpm" in result.stderr
    assert [(row["id"], row["stratum"]) for row in clean] == [("A", "low"), ("B", "high")]
    assert score(SPREADSHEET)[1] == clean


def test_risk_command_invalid_rows_reports_them_and_scores_others(score):
    expected = [row["probability"] for row in score(CLEAN)[1]]
    result, rows = score(f"{CLEAN}=C,540,x,135,1,,80,no\nD,60,male,135,1,other,82,5,no\nE,,,,,,,\n")
    assert result.exit_code == 1
    assert "line 4: age_years is 540" in result.stderr
    assert "sex 'x'" in result.stderr
    assert "line 5" in result.stderr
    assert [row["probability"] for row in rows] == [*expected, "", "", ""]
    assert [bool(row["problem"]) for row in rows] == [False, False, True, True, True]
    assert (rows[2]["id"], rows[2]["age_years"]) == ("'=C", "540")


def test_risk_command_output_equals_input_is_refused(tmp_path):
    table = tmp_path / "in.csv"
    table.write_text(CLEAN, encoding="utf-8")
    assert CliRunner().invoke(main, ["risk", str(table), "--out", str(table)]).exit_code == 1
    assert table.read_text(encoding="utf-8") == CLEAN


def test_risk_command_outcomes_imports_only_unambiguous_rows(tmp_path):
    with Store() as store:
        for key, number in zip("abcde", ("P1", "P2", "P3", "P4", "P4"), strict=True):
            recording = create_blank_recording(key, patient=PatientHeader(number), path=f"{key}.edf")
            save_reperfusion(
                store, store.recordings.register(recording).id, Reperfusion(0, "angioplasty"), "A"
            )
    table = tmp_path / "outcomes.csv"
    table.write_text(
        "Patient number;Recording;Died within 30 days\np1;;Yes\n;b.edf;no\nP3;;yes\nP3;;no\nP4;;no\nP9;;no\n",
        encoding="utf-8",
    )
    result = CliRunner().invoke(main, ["risk", str(table), "--outcomes", "--reviewer", "A"])
    assert all(cause in result.stderr for cause in ("contradicts", "several", "'P9' matches no"))
    with Store() as store:
        outcomes = {
            outcome.recording.patient.number: outcome.died for outcome in load_recorded_outcomes(store)
        }
    assert outcomes == {"P1": True, "P2": False}
