"""`isoline info`: what a recording holds."""

import json
from datetime import timedelta
from pathlib import Path

import click

from isoline.common.clock import get_site_time_zone
from isoline.recordings.audited_opening import open_recording
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import Recording
from isoline_app.commands.options import ANY_PATH, add_read_options

MAX_LISTED_GAPS = 10


@click.command("info")
@click.argument("path", metavar="RECORDING", type=ANY_PATH)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
@add_read_options
def run_command(path: Path, as_json: bool, options: ReadOptions) -> None:
    """Describe a recording: its leads, start, length, gaps, and anything unusual about the file."""
    recording = open_recording(path, options)
    click.echo(
        json.dumps(_serialize_recording(recording), indent=2)
        if as_json
        else "\n".join(_format_lines(recording))
    )


def _serialize_recording(recording: Recording) -> dict[str, object]:
    return {
        "leads": [
            {"name": lead.name, "fs_hz": lead.fs_hz, "label": lead.label, "high_pass_hz": lead.high_pass_hz}
            for lead in recording.leads
        ],
        "start": recording.start and recording.start.isoformat(),
        "start_time": recording.clock_start and recording.clock_start.time().isoformat(),
        "time_zone": str(get_site_time_zone()),
        "duration_s": recording.duration_s,
        "gaps_s": recording.gaps_s,
        "notes": recording.notes,
        "accelerometer": recording.read_acceleration is not None,
        "simulated": recording.simulated,
        "fingerprint": recording.fingerprint,
    }


def _format_elapsed_time(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _format_lines(recording: Recording) -> list[str]:
    gaps = [
        f"{_format_elapsed_time(start)} to {_format_elapsed_time(stop)}"
        for start, stop in recording.gaps_s[:MAX_LISTED_GAPS]
    ]
    if gaps:
        missing_s = sum(stop - start for start, stop in recording.gaps_s)
        gaps.insert(0, f"{len(recording.gaps_s)}, together {_format_elapsed_time(missing_s)}")
    if len(recording.gaps_s) > MAX_LISTED_GAPS:
        gaps.append("... (--json lists them all)")
    sections = {
        "Recording": [f"{recording.path}{' (simulated)' if recording.simulated else ''}"],
        "Start": [
            recording.start.isoformat(" ", "seconds") if recording.start else "unknown (set it with --start)"
        ],
        "Time zone": [f"{get_site_time_zone()} (assumed)"]
        if recording.start and not recording.start.tzinfo
        else [],
        "Length": [_format_elapsed_time(recording.duration_s)],
        "Leads": [
            f"{lead.name}, {lead.fs_hz:g} Hz"
            + (f", high-pass {lead.high_pass_hz:g} Hz" if lead.high_pass_hz else "")
            for lead in recording.leads
        ],
        "Sensors": ["accelerometer"] if recording.read_acceleration else [],
        "Gaps": gaps or ["none"],
        "Notes": list(recording.notes),
    }
    return [
        f"{'' if index else title:<11}{text}"
        for title, texts in sections.items()
        for index, text in enumerate(texts)
    ]
