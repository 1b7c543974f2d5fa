"""The benchmark's rows. Each yields lines of (workload, target, Isoline's result, comparison)."""

from tests.benchmarks import inputs, peers, presets, window_timing
from tests.benchmarks.harness import format_seconds, run_in_subprocess, run_isoline

DAY_H = 24
FORTNIGHT_H = 14 * DAY_H
MIN_PATIENT_COUNT = 6
DURATIONS_H = {"1 h": 1, "14 days": FORTNIGHT_H}


def measure_day(context):
    cost = context.get_analysis_cost(DAY_H)
    peer_s = run_in_subprocess(peers.measure_peers_per_lead_day_s, context.get_recording(1))
    neurokit_s = peer_s["neurokit"] * 3 * context.scale_count(DAY_H) / DAY_H
    yield (
        "`isoline analyze`, 24 h of 3 leads at 250 Hz",
        "100 times faster than `ecg_process`",
        str(cost),
        f"NeuroKit2 `ecg_process`: {format_seconds(neurokit_s)}, scaled from "
        f"{peers.NEUROKIT_SLICE_S // 60} min of each lead on one core; "
        f"Isoline is {neurokit_s / cost.clock_s:.0f} times faster",
    )
    yield (
        "Its signal stage (beats, quality, ST), per lead and day",
        "",
        f"{format_seconds(peer_s['signal'])} processor",
        f"sleepecg, beats alone: {format_seconds(peer_s['sleepecg'])}; both scaled from 1 h",
    )


def _compare_with_day(context, workload, target, hours, leads=3, fs_hz=250):
    cost, day_cost = context.get_analysis_cost(hours, leads, fs_hz), context.get_analysis_cost(DAY_H)
    lead_hours = leads * context.scale_count(hours) / (3 * context.scale_count(DAY_H))
    ratio = f"{cost.clock_s / day_cost.clock_s:.1f} times the 24 h, for {lead_hours:.3g} times the lead-hours"
    return workload, target, str(cost), ratio


def measure_fortnight(context):
    yield _compare_with_day(context, "14 days of the same", "15 times the 24 h; 700 MB", FORTNIGHT_H)


def measure_twelve_leads(context):
    yield _compare_with_day(context, "24 h of 12 leads at 1,000 Hz", "Linear; 700 MB", DAY_H, 12, 1000)
    context.get_recording(DAY_H, 12, 1000).unlink()


def measure_month(context):
    yield _compare_with_day(context, "30 days of one lead", "Linear; 700 MB", 30 * DAY_H, 1)
    context.get_recording(30 * DAY_H, 1).unlink()


def measure_directory(context):
    ecg_directory = context.create_directory()
    inputs.copy_short_ecgs(context.data_directory, ecg_directory, context.scale_count(2000))
    yield (
        "2,000 ten-second ECGs of 12 leads",
        "40 s",
        str(run_isoline("analyze", ecg_directory, "--out", context.create_directory())),
        "",
    )


def measure_start(context):
    for workload, target, arguments in (
        ("`isoline --help`", "0.3 s", ["--help"]),
        ("`isoline info` on 14 days of EDF", "0.6 s", ["info", context.get_recording(FORTNIGHT_H), "--json"]),
    ):
        yield (
            workload,
            target,
            format_seconds(sorted(run_isoline(*arguments).clock_s for _ in range(3))[1]),
            "Median of three",
        )


def measure_launch(context):
    for duration_text, hours in DURATIONS_H.items():
        metrics = window_timing.measure_launch(context.get_analysed_recording(hours))
        yield f"Launch to first trace, {duration_text}", "1.5 s", format_seconds(metrics["first_trace_s"]), ""
    metrics = run_in_subprocess(window_timing.measure_reopening, context.get_analysed_recording(FORTNIGHT_H))
    yield "Reopening an analysed 14 days", "1 s", format_seconds(metrics["reopen_s"]), ""


def measure_paging(context):
    path = context.get_analysed_recording(FORTNIGHT_H)
    frame_times = run_in_subprocess(window_timing.measure_paging, path)["frame_times"]
    peer_ms = run_in_subprocess(peers.measure_browser_paging_p95_ms, context.get_recording(1))
    for action, workload, target, comparison in (
        (
            "strip",
            "Next page of ECG",
            "16 ms; half of the peer's",
            f"mne-qt-browser on 1 h: {peer_ms:.1f} ms",
        ),
        ("lanes", "Next span of the trends", "16 ms", ""),
        ("zoom", "Zooming", "16 ms", ""),
        ("episode", "Next episode", "16 ms", ""),
    ):
        max_ms = max(times["clock_ms"] for name, times in frame_times.items() if name.startswith(action))
        yield (
            f"{workload}, 14 days, 95th percentile at the worst scale",
            target,
            f"{max_ms:.1f} ms",
            comparison,
        )


def measure_during_analysis(context):
    metrics = run_in_subprocess(window_timing.measure_during_analysis, context.get_recording(DAY_H))
    yield (
        "Longest stall of the window while 24 h is analysed",
        "100 ms",
        f"{metrics['longest_stall_ms']:.0f} ms",
        f"First results after {format_seconds(metrics['first_results_s'])}; "
        f"{metrics['result_updates']} updates",
    )


def measure_explanation(context):
    for duration_text, hours in DURATIONS_H.items():
        path = context.get_analysed_recording(hours)
        cost = run_isoline(
            "explain", path, "--at", 1800, "--out", context.create_directory() / "explanation.json"
        )
        in_window_s = run_in_subprocess(window_timing.measure_explanation, path)["explanation_s"]
        comparison = (
            f"In the window, slowest of the first episodes: {format_seconds(in_window_s)}"
            if in_window_s
            else ""
        )
        yield f"`isoline explain`, analysed {duration_text}", "", str(cost), comparison


def measure_report(context):
    for duration_text, hours in DURATIONS_H.items():
        cost = run_isoline(
            "report",
            context.get_analysed_recording(hours),
            "--out",
            context.create_directory() / "report.pdf",
        )
        yield f"`isoline report`, analysed {duration_text}", "", str(cost), ""


def measure_exchange(context):
    for (duration_text, hours), count in zip(DURATIONS_H.items(), (10, 2000), strict=True):
        path, scratch_directory = context.get_recording(hours), context.create_directory()
        labels = inputs.write_labels(
            scratch_directory / "labels.csv",
            context.scale_count(hours) * inputs.HOUR_S,
            context.scale_count(count),
        )
        size = f"{count:,} episodes in {duration_text}"
        with context.use_empty_workspace():
            yield (
                f"`isoline import`, {size}",
                "",
                str(run_isoline("import", path, labels, "--reviewer", "Benchmark")),
                "",
            )
            for export_format in ("csv", "wfdb", "edf"):
                cost = run_isoline(
                    "export", "--out", scratch_directory / export_format, "--format", export_format
                )
                yield f"`isoline export --format {export_format}`, {size}", "", str(cost), ""


def measure_retraining(context):
    for count in (MIN_PATIENT_COUNT, max(context.scale_count(18), MIN_PATIENT_COUNT)):
        with context.use_empty_workspace():
            hours = run_in_subprocess(inputs.import_reviewed_patients, context.data_directory, count)
            cost = run_isoline(
                "retrain", *(["--steps", context.scale_count(200)] if context.scale < 1 else [])
            )
        yield (
            f"`isoline retrain`, {count} patients, {hours:.0f} h of one lead",
            "",
            str(cost),
            "Analysis included",
        )


def measure_paper_preset(context):
    bundled_s, paper_s = run_in_subprocess(
        presets.measure_window_graph_per_lead_day_s, context.get_recording(1), context.create_directory()
    )
    yield (
        "The network's beat and inter-beat levels, per lead and day",
        "4 s processor",
        f"{format_seconds(bundled_s)} processor",
        f"The `paper` preset: {format_seconds(paper_s)}; both scaled from a few batches",
    )


ROWS = {
    row.__name__.removeprefix("measure_").replace("_", "-"): row
    for row in (
        measure_day,
        measure_fortnight,
        measure_twelve_leads,
        measure_month,
        measure_directory,
        measure_start,
        measure_launch,
        measure_paging,
        measure_during_analysis,
        measure_explanation,
        measure_report,
        measure_exchange,
        measure_retraining,
        measure_paper_preset,
    )
}
