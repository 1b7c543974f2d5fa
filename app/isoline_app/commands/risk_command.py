from collections.abc import Sequence
from pathlib import Path

import click

from isoline_app.commands.options import DIRECTORY_PATH, FILE_PATH


@click.command("risk")
@click.argument("table", type=FILE_PATH)
@click.option("--out", type=FILE_PATH, help="The CSV file to write.")
@click.option("--model", type=DIRECTORY_PATH, help="A model bundle's folder.")
@click.option("--outcomes", is_flag=True, help="TABLE holds outcomes, to be imported into the store.")
@click.option("--reviewer", help="Who imports the outcomes.")
def run_command(
    table: Path, out: Path | None, model: Path | None, outcomes: bool, reviewer: str | None
) -> None:
    """Estimate the risk of death within 30 days of reperfusion for each patient in TABLE.

    Columns: age_years, sex, systolic_bp_mmhg, heart_rate_bpm, killip_class, infarct_location,
    st_elevation_leads, weight_kg, prior_infarction, diabetes, hypertension, prior_angina, prior_stroke and
    prior_bypass. An empty cell is unknown. Other columns are copied.

    With --outcomes the columns are died_within_30_days, and patient_number or recording.
    """
    if outcomes:
        if not reviewer or out or model:
            raise click.UsageError("--outcomes needs --reviewer, and takes neither --out nor --model.")
        error_messages = _import_outcomes(table, reviewer)
    elif out:
        error_messages = _score_patients(table, out, model)
    else:
        raise click.UsageError("Give --out, the file to write the results to.")
    for error_message in error_messages:
        click.echo(error_message, err=True)
    if error_messages:
        raise click.ClickException(f"{table}: {len(error_messages):,} of its rows could not be used.")


def _score_patients(table: Path, out: Path, bundle: Path | None) -> Sequence[str]:
    from isoline.clinical import DISCLAIMER
    from isoline.common.formatting import format_count
    from isoline.risk.model import COHORT_NOTE, RiskModel
    from isoline.risk.patient_table import score_table

    model = RiskModel.load(bundle)
    result = score_table(table, out, model)
    click.echo(f"Scored {format_count(result.scored_count, 'patient')} into {out}")
    click.echo(f"{COHORT_NOTE} {model.validation} {DISCLAIMER}")
    if result.absent_columns:
        click.echo(
            f"{table} has no column for {', '.join(result.absent_columns)}: taken as unknown.", err=True
        )
    return result.error_messages


def _import_outcomes(table: Path, reviewer: str) -> Sequence[str]:
    from isoline.common.formatting import format_count
    from isoline.review.reperfusion import import_outcomes
    from isoline.review.store.store import Store

    with Store() as store:
        imported_count, error_messages = import_outcomes(store, table, reviewer)
    click.echo(f"Imported {format_count(imported_count, 'outcome')} into the store.")
    return error_messages
