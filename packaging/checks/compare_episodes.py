"""Fail unless episodes.csv holds every ST episode in the cardiologists' annotation file."""

import csv
import sys
from pathlib import Path

from isoline.review.exchange.st_notation import merge_leads, read_st_annotations


def main(episodes_csv: Path, annotations: Path) -> None:
    with episodes_csv.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "ischemic"]
    detected_spans = [(float(row["onset_s"]), float(row["offset_s"])) for row in rows]
    annotated = merge_leads(read_st_annotations(annotations).episodes)
    missed_count = 0
    for episode in annotated:
        matches = [(start, stop) for start, stop in detected_spans if start <= episode.extremum_s <= stop]
        missed_count += not matches
        print(f"annotated {episode.onset_s:.0f} to {episode.offset_s:.0f} s, detected {matches}")
    detected_count = len(annotated) - missed_count
    print(f"{detected_count} of {len(annotated)} annotated episodes detected; {len(detected_spans)} reported")
    sys.exit(1 if missed_count or not annotated else 0)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
