"""Adapts a model's episode detector to a set of labels, and cross-validates that adaptation."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from isoline.analysis.model.bundle import Bundle, load_bundle
from isoline.analysis.model.manifest import write_manifest
from isoline.learning.export.bundle_writer import finalize_bundle
from isoline.learning.export.onnx_graphs import replace_weights
from isoline.learning.network.hierarchy import load_network
from isoline.learning.retraining.fine_tuning import fine_tune
from isoline.learning.retraining.site_parameters import (
    compute_log_loss,
    find_best_gain,
    fit_kind_model,
    replace_calibration,
)
from isoline.review.labels import SettledLabels
from isoline.review.scoring.cases import ReviewedCase, apply_detector, load_case
from isoline.review.scoring.model_scores import ModelScores, score_case


class SiteTrainer:
    """Holds one analysis in memory at a time. A `steps` of 0 leaves the network's weights as they are."""

    def __init__(self, base: Bundle, labels: Sequence[SettledLabels], steps: int) -> None:
        self.base, self._labels, self._steps = base, labels, steps
        # The folds share these losses.
        self._get_losses = cache(self._compute_losses)

    def train(self, directory: Path, excluded_ids: Collection[int] = ()) -> Bundle:
        """Writes a bundle into `directory`, adapted to all patients but those with `excluded_ids`."""
        labels = [item for item in self._labels if item.recording.patient.id not in excluded_ids]
        input_gain = find_best_gain(
            lambda gain: sum(self._get_losses(gain)[item.recording.id] for item in labels)
        )
        adapted = replace_calibration(self.base, input_gain=input_gain)
        kind_model = fit_kind_model(adapted, self._load_cases(labels))
        adapted = replace_calibration(adapted, kind=kind_model.to_json())
        copy_bundle_files(adapted, directory)
        if self._steps:
            network = load_network(self.base)
            fine_tune(
                network, (_reinterpret_case(case, adapted) for case in self._load_cases(labels)), self._steps
            )
            # A cross-validation model has no gradient graph.
            for path in directory.glob("episode*.onnx"):
                replace_weights(network.episode, path)
            finalize_bundle(network, directory, adapted.manifest)
        return load_bundle(directory)

    def cross_validate(self, folds: Sequence[Collection[int]]) -> tuple[ModelScores, ModelScores]:
        """Scores the patients of `folds` with the base model, and with models adapted without their fold."""
        before, after = [], []
        for patient_ids in folds:
            with TemporaryDirectory() as directory:
                adapted = self.train(Path(directory), patient_ids)
                held_out = [item for item in self._labels if item.recording.patient.id in patient_ids]
                for case in self._load_cases(held_out):
                    before.append(score_case(case))
                    after.append(score_case(_reinterpret_case(case, adapted)))
        return ModelScores(before), ModelScores(after)

    def _load_cases(self, labels: Sequence[SettledLabels]) -> Iterator[ReviewedCase]:
        return (load_case(item, self.base.directory) for item in labels)

    def _compute_losses(self, input_gain: float) -> dict[int, float]:
        """By recording id."""
        bundle = replace_calibration(self.base, input_gain=input_gain)
        return {
            case.labels.recording.id: compute_log_loss(case, bundle)
            for case in self._load_cases(self._labels)
        }


def copy_bundle_files(bundle: Bundle, directory: Path) -> None:
    for file_name in bundle.manifest.file_hashes:
        shutil.copyfile(bundle.directory / file_name, directory / file_name)
    write_manifest(directory, bundle.manifest)


def _reinterpret_case(case: ReviewedCase, bundle: Bundle) -> ReviewedCase:
    return replace(case, analysis=apply_detector(case.analysis, bundle))
