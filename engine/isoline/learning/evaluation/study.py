"""The state that the evaluation sections share: the data, the models, and each record's analysis."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.measurement import MAX_THREADS
from isoline.analysis.model.bundle import load_bundle
from isoline.analysis.model.manifest import MANIFEST_FILE
from isoline.analysis.pipeline import analyze
from isoline.analysis.results import Analysis, EpisodeKind, RecordingMeasurements
from isoline.common.intervals import Times, get_episode_times
from isoline.errors import IsolineError
from isoline.learning.datasets import ltstdb, ptbxl
from isoline.learning.datasets.st_labels import RowLabels
from isoline.learning.evaluation.baselines.detectors import MeasuredRecord
from isoline.review.scoring.episode_scores import EpisodeCounts, get_ischemic_times
from isoline.review.scoring.ranking import LabelledScores
from isoline.signal.measurements import ROW_S, Floats, Quality

Item = TypeVar("Item")
Result = TypeVar("Result")


class MissingFoldModelsError(IsolineError):
    pass


@dataclass(frozen=True)
class ScoredRecord(MeasuredRecord):
    """A long record, analysed by the fold model that was not trained on its subject."""

    analysis: Analysis

    @property
    def measured(self) -> RecordingMeasurements:
        return RecordingMeasurements(self.analysis.beats, self.rows, self.analysis.windows)

    @property
    def probability(self) -> Floats:
        return self.analysis.trend.ischemia_probability

    @property
    def forecast(self) -> Floats:
        return self.analysis.trend.forecast_probability

    @property
    def episodes(self) -> Times:
        return get_ischemic_times(self.analysis.episodes)

    @property
    def mimics(self) -> Times:
        return get_episode_times(
            episode for episode in self.analysis.episodes if episode.kind != EpisodeKind.ISCHEMIC
        )

    @property
    def counts(self) -> EpisodeCounts:
        return self.labels.scorer.score(self.episodes)


@dataclass(frozen=True)
class Study:
    data_directory: Path
    model: Path
    work_directory: Path
    """The directory in which `isoline train` wrote the fold bundles."""

    @property
    def image_directory(self) -> Path:
        return self.work_directory / "evaluation" / "images"

    def get_fold_model_directory(self, fold: int) -> Path:
        return self.work_directory / "folds" / str(fold)

    def check_fold_models(self) -> None:
        """Checks that each fold model was trained like the model, but without its fold's subjects."""
        model_manifest = load_bundle(self.model).manifest
        for fold in range(ltstdb.FOLD_COUNT):
            directory = self.get_fold_model_directory(fold)
            if not (directory / MANIFEST_FILE).exists():
                raise MissingFoldModelsError(
                    f"{directory}: no model for this fold. `isoline train` leaves them in its work folder."
                )
            manifest = load_bundle(directory).manifest
            if manifest.provenance != model_manifest.provenance or model_manifest.retraining:
                raise MissingFoldModelsError(
                    f"{directory} was not trained as {self.model} was, so it cannot validate that model."
                )
            subjects = manifest.training["ltstdb_subjects"] + manifest.training.get("nsrdb_subjects", [])
            if fold in map(ltstdb.get_fold, subjects):
                raise MissingFoldModelsError(f"{directory} was trained on subjects of its own fold.")

    def map_in_threads(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
            return list(pool.map(function, items))

    @cached_property
    def long_records(self) -> list[ScoredRecord]:
        def score(record: ltstdb.Record) -> ScoredRecord:
            analysis = analyze(record.open(), model=self.get_fold_model_directory(record.fold), threads=1)
            return ScoredRecord(
                record, record.load_labels(), analysis.rows, analysis.windows.mean_beat_uv, analysis
            )

        return self.map_in_threads(score, ltstdb.list_records(self.data_directory))

    @property
    def subjects(self) -> list[str]:
        return [item.record.subject for item in self.long_records]

    @cached_property
    def ptbxl_test_records(self) -> list[ptbxl.Record]:
        """Fold 10 where the full set is present, else fold 9."""
        held_out = [
            record for record in ptbxl.list_records(self.data_directory) if record.fold > ptbxl.TUNING_FOLD
        ]
        if not held_out:
            raise IsolineError(
                f"{self.data_directory / 'ptb-xl'}: the records of folds 9 and 10 are missing."
            )
        last_fold = max(record.fold for record in held_out)
        return [record for record in held_out if record.fold == last_fold]

    @cached_property
    def ptbxl_test(self) -> ptbxl.MeasuredRecords:
        return ptbxl.measure_records(self.ptbxl_test_records, self.work_directory / "ptb-xl-test.npz")

    @cached_property
    def ptbxl_development(self) -> ptbxl.MeasuredRecords:
        records = [
            record for record in ptbxl.list_records(self.data_directory) if record.fold <= ptbxl.TUNING_FOLD
        ]
        return ptbxl.measure_records(records, self.work_directory / "ptb-xl.npz")


def measure_analysable_s(quality: NDArray[np.uint8], labels: RowLabels) -> float:
    """Scored time in which the product could read a lead."""
    return float(((quality == Quality.READABLE).any(axis=1) & labels.scored).sum() * ROW_S)


def collect_row_scores(
    records: Sequence[MeasuredRecord],
    scores: Sequence[NDArray[np.floating]],
    positive: Callable[[RowLabels], NDArray[np.bool_]] = lambda labels: labels.ischemic,
    scored: Callable[[RowLabels], NDArray[np.bool_]] = lambda labels: labels.scored,
) -> LabelledScores:
    """A NaN score, where a method gives no output, counts as zero."""
    columns: list[tuple[NDArray[Any], ...]] = [
        (
            np.nan_to_num(score),
            positive(item.labels),
            np.full(len(score), item.record.subject),
            scored(item.labels),
        )
        for item, score in zip(records, scores, strict=True)
    ]
    *values, mask = (np.concatenate(column) for column in zip(*columns, strict=True))
    return LabelledScores(*values).select(mask)
