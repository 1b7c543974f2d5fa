"""`isoline agreement`: how well the readers agree with each other and with the model."""

from pathlib import Path

import click

from isoline.review.agreement import measure_agreement
from isoline.review.store.store import Store
from isoline.review.study.agreement_tables import MODEL_NAME, check_has_pairs, format_kappa
from isoline_app.commands.options import FILE_PATH


@click.command("agreement")
@click.option(
    "--out", type=FILE_PATH, help="The .csv file to write. Without it, only the summary is printed."
)
@click.option("--study", "study_name", metavar="NAME", help="Only this study's recordings.")
def run_command(out: Path | None, study_name: str | None) -> None:
    """Compare each pair of readers, and each reader with the model.

    --out writes kappa with its interval and the differences in onset and end, for each pair and recording.
    The matched episodes and a Bland-Altman plot are written beside it.
    """
    if out and out.suffix.casefold() != ".csv":
        raise click.UsageError(f"--out must name a .csv file, not {out.name}.")
    with Store() as store:
        pairs = measure_agreement(
            store, store.studies.list_recordings(store.studies.get(study_name)) if study_name else None
        )
        check_has_pairs(pairs)
        for pair in pairs:
            click.echo(
                f"{pair.first} and {pair.second or MODEL_NAME}: kappa {format_kappa(pair)}; "
                f"episodes matched: {pair.first_matched:,} of {pair.first_episodes:,} "
                f"and {pair.second_matched:,} of {pair.second_episodes:,}"
            )
        if out:
            from isoline_app.window.system_libraries import check_libraries

            check_libraries()
            from isoline_app.report.agreement_files import save_agreement

            click.echo(f"Wrote {', '.join(map(str, save_agreement(store, pairs, out)))}")
