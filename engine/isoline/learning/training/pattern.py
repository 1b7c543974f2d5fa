"""Trains the beat and inter-beat levels on PTB-XL, with the text loss."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn import functional

from isoline.analysis.model.window_inputs import PATTERN_OUTPUTS, STANDARD_LEADS
from isoline.common.arrays import apply_sigmoid
from isoline.learning.datasets.ptbxl import TRAINING_FOLDS, TUNING_FOLD, MeasuredRecords, Record
from isoline.learning.network.window_level import PatternClassifier, WindowEncoder
from isoline.learning.training.calibration import find_best_f1_threshold, fit_platt_scaling
from isoline.learning.training.config import TrainingConfig
from isoline.learning.training.losses import compute_alignment_loss, compute_focal_loss, compute_total_loss
from isoline.learning.training.optimization import Schedule, optimize_module, select_training_device
from isoline.learning.training.pattern_batches import Batch, PatternBatches
from isoline.learning.training.text_embeddings import TextEmbeddings

INFERENCE_BATCH = 256
INTER_BEAT_BATCH = 256
FOCAL_SCALE = 40.0
"""The focal factor makes that loss small. This scale keeps it the dominant term."""
CALIBRATED_LEAD_COUNTS = (1, 3, 12)
CONVOLUTION_WEIGHT_DECAY = 0.25
STATEMENT_WEIGHT, DEMOGRAPHIC_WEIGHT = 12.0, 0.45
LIMIT_OUTPUTS = PATTERN_OUTPUTS[2:]


def standardize_vectors(vectors: np.ndarray) -> Tensor:
    """Removes the mean, which dominates BERT's anisotropic embeddings, and scales to unit variance."""
    centred = torch.from_numpy(vectors - vectors.mean(axis=0))
    return centred / centred.std()


class TextTargets:
    """Which descriptions, statements and report belong to each record."""

    def __init__(self, measured: MeasuredRecords, texts: TextEmbeddings, device: torch.device) -> None:
        codes = [set(entry.scp_codes) for entry in texts.descriptions] + [
            {code} for code in texts.statement_codes
        ]
        matches = [[not record.codes.isdisjoint(entry) for entry in codes] for record in measured.records]
        self.matches = torch.tensor(matches, device=device).float()
        self.english = stack_english_vectors(texts).to(device)
        self.reports = standardize_vectors(texts.report_vectors).to(device)
        self.report = torch.tensor(
            [texts.report_index_by_ecg.get(record.ecg_id, -1) for record in measured.records], device=device
        )

    def compute_loss(self, classifier: PatternClassifier, record: Tensor, ecg: Tensor) -> Tensor:
        report = self.report[record]
        same_report = ((report[:, None] == report) & (report >= 0)).float()
        to_statements = compute_alignment_loss(
            ecg, classifier.alignment.project_english(self.english), self.matches[record]
        )
        to_reports = compute_alignment_loss(
            ecg, classifier.alignment.project_reports(self.reports[report]), same_report
        )
        return (to_statements + to_reports) / 2


class AuxiliaryHead(nn.Module):
    """Predicts every statement, the age and the sex. It only regularizes training, and is not exported."""

    statements: Tensor
    demographics: Tensor

    def __init__(self, records: Sequence[Record], dim: int) -> None:
        super().__init__()
        statements = [record.codes | {f"class {name}" for name in record.classes} for record in records]
        names = sorted(frozenset().union(*statements))
        # PTB-XL gives every age over 89 as 300.
        demographics = [
            ((min(record.age_years, 92) - 60) / 17, 1.0 if record.sex == "female" else -1.0)
            for record in records
        ]
        targets = torch.tensor([[name in present for name in names] for present in statements]).float()
        self.register_buffer("statements", targets, persistent=False)
        self.register_buffer("demographics", torch.tensor(demographics).nan_to_num(), persistent=False)
        self.to_statements, self.to_demographics = nn.Linear(dim, len(names)), nn.Linear(dim, 2)

    def compute_loss(self, record: Tensor, encoded: Tensor) -> Tensor:
        return STATEMENT_WEIGHT * functional.binary_cross_entropy_with_logits(
            self.to_statements(encoded), self.statements[record]
        ) + DEMOGRAPHIC_WEIGHT * functional.mse_loss(self.to_demographics(encoded), self.demographics[record])


def stack_english_vectors(texts: TextEmbeddings) -> Tensor:
    """The descriptions, then PTB-XL's statements."""
    return torch.cat(
        [standardize_vectors(texts.description_vectors), standardize_vectors(texts.statement_vectors)]
    )


class PatternTrainer:
    def __init__(
        self,
        encoder: WindowEncoder,
        classifier: PatternClassifier,
        measured: MeasuredRecords,
        training_config: TrainingConfig,
    ) -> None:
        self.device = select_training_device()
        self.encoder, self.classifier = encoder.to(self.device), classifier.to(self.device)
        self.measured, self.training_config = measured, training_config
        fold = np.array([record.fold for record in measured.records])
        self.batches = PatternBatches(measured, np.flatnonzero(np.isin(fold, TRAINING_FOLDS)), self.device)
        self.tuning = torch.from_numpy(np.flatnonzero(fold == TUNING_FOLD))
        self.in_task = np.array([measured.records[index].in_paper_task for index in self.tuning])

    def train_beat_level(self, texts: TextEmbeddings) -> None:
        self._train_transformer(texts)
        self._train_convolutional_classifier()

    def _train_transformer(self, texts: TextEmbeddings) -> None:
        targets = TextTargets(self.measured, texts, self.device)
        trained = nn.ModuleList([self.classifier.beat, self.classifier.head, self.classifier.alignment])

        def compute_batch_loss() -> Tensor:
            batch = self.batches.draw()
            logits, text_vector = self.classifier.run_transformer(batch.beats_uv, batch.lead_ids)
            is_original = ~batch.is_elevated
            alignment_loss = targets.compute_loss(
                self.classifier, batch.record[is_original.cpu()], text_vector[is_original]
            )
            focal = self._compute_focal_loss(logits, batch.record, batch.is_elevated)
            return compute_total_loss(
                trained.parameters(), focal, alignment=alignment_loss * self.training_config.align_text
            )

        optimize_module(
            trained,
            compute_batch_loss,
            Schedule(self.training_config.beat_steps, self.training_config.beat_learning_rate),
            lambda: self._compute_tuning_score(
                lambda *inputs: self.classifier.run_transformer(*inputs).logits
            ),
        )
        self.classifier.eval()

    def _train_convolutional_classifier(self) -> None:
        """It has its own loss, so that its errors differ from the transformer's."""
        convolutional, config = self.classifier.convolutional, self.training_config
        if convolutional is None:
            return
        auxiliary = AuxiliaryHead(self.measured.records, convolutional.output.in_features).to(self.device)

        def compute_batch_loss() -> Tensor:
            batch = self.batches.draw()
            encoded, is_original = (
                convolutional.encode_leads(batch.beats_uv, batch.lead_ids),
                ~batch.is_elevated,
            )
            focal = self._compute_focal_loss(convolutional.output(encoded), batch.record, batch.is_elevated)
            return focal + auxiliary.compute_loss(batch.record[is_original.cpu()], encoded[is_original])

        optimize_module(
            nn.ModuleList([convolutional, auxiliary]),
            compute_batch_loss,
            Schedule(config.beat_steps, config.beat_learning_rate, CONVOLUTION_WEIGHT_DECAY),
            lambda: self._compute_tuning_score(convolutional),
        )

    def train_inter_beat_level(self) -> None:
        """The beat level is frozen and cached; this level learns what a window adds to its mean beat."""
        torch.manual_seed(self.training_config.seed)
        all_records = torch.arange(len(self.measured.records))
        views = [self._sample_view(all_records, lead_count, prefer_ii=False) for lead_count in (1, 1, 3)]
        from_beats = torch.stack([self._compute_beat_logits(view) for view in views], 1)
        encoded, rhythm = (
            torch.stack(part, 1) for part in zip(*(self._encode_lead(view, 0) for view in views), strict=True)
        )
        level, head = self.encoder.inter_beat, self.classifier.head.from_inter_beat
        trained = nn.ModuleList([level, head])
        frozen_weight = float(self.classifier.config.use_beat)

        def compute_batch_loss() -> Tensor:
            record = self.batches.training[torch.randint(len(self.batches.training), (INTER_BEAT_BATCH,))]
            index = record, torch.randint(len(views), record.shape)
            logits = frozen_weight * from_beats[index] + head(level(encoded[index], rhythm[index]))
            return compute_total_loss(trained.parameters(), self._compute_focal_loss(logits, record))

        optimize_module(trained, compute_batch_loss, Schedule(self.training_config.inter_beat_steps, 3e-3))

    def calibrate(self) -> tuple[dict[str, list[tuple[float, float]]], dict[str, float]]:
        """From the tuning fold: Platt scaling of each output by lead count, and the limits' thresholds."""
        scaling, probabilities = {}, []
        labels = self.batches.labels[self.tuning].cpu().numpy()
        for lead_count in CALIBRATED_LEAD_COUNTS:
            logits = self.compute_logits(self.tuning, lead_count)
            fits = [fit_platt_scaling(*pair) for pair in zip(logits.T, labels.T > 0, strict=True)]
            scaling[str(lead_count)] = fits
            slope, intercept = np.array(fits).T
            probabilities.append(apply_sigmoid(slope * logits + intercept))
        pooled, positive = np.concatenate(probabilities), np.tile(labels > 0, (len(probabilities), 1))
        column = {name: PATTERN_OUTPUTS.index(name) for name in LIMIT_OUTPUTS}
        return scaling, {
            name: find_best_f1_threshold(pooled[:, i], positive[:, i]) for name, i in column.items()
        }

    @torch.no_grad()
    def compute_logits(self, record: Tensor, lead_count: int) -> np.ndarray:
        """The finished network's logits for the indices in `record`, with `lead_count` random leads."""
        view = self._sample_view(record, lead_count, prefer_ii=False)
        windows = [
            self.encoder.inter_beat(*self._encode_lead(view, position)) for position in range(lead_count)
        ]
        config = self.classifier.config
        logits = self._compute_beat_logits(view) * config.use_beat
        logits += self.classifier.head.from_inter_beat(torch.stack(windows).mean(0)) * config.use_inter_beat
        return logits.cpu().numpy()

    def _compute_focal_loss(
        self, logits: Tensor, record: Tensor, is_elevated: Tensor | None = None
    ) -> Tensor:
        labels, weights = self.batches.get_targets(record, is_elevated)
        return FOCAL_SCALE * compute_focal_loss(logits, labels, weights, self.training_config.focal_alpha)

    def _sample_view(self, record: Tensor, lead_count: int, prefer_ii: bool = True) -> Batch:
        preference = torch.tensor([2.0 * (prefer_ii and name == "II") for name in STANDARD_LEADS])
        return self.batches.build_unaugmented(
            record, self.batches.sample_leads(record, lead_count, preference)
        )

    def _compute_beat_logits(self, view: Batch) -> Tensor:
        return _classify_view(lambda *inputs: self.classifier.classify_beats(*inputs).logits, view)

    @torch.no_grad()
    def _encode_lead(self, view: Batch, position: int) -> tuple[Tensor, Tensor]:
        """H_beat of every beat in one of the view's leads, and the rhythm features."""
        index = view.record, view.lead_ids[:, position].cpu() - 1
        beats_uv, polarity = self.batches.beats_uv[index], self.batches.polarity[index].to(self.device)
        parts = zip(beats_uv.split(INFERENCE_BATCH), polarity.split(INFERENCE_BATCH), strict=True)
        encoded = [self.encoder.encode_beats(part.float().to(self.device), sign) for part, sign in parts]
        return torch.cat(encoded), self.batches.rhythm[index].to(self.device)

    def _compute_tuning_score(self, classify: Callable[[Tensor, Tensor], Tensor]) -> float:
        """The mean of the AUROCs in 12 leads and in lead II, on the paper's task."""
        record = self.tuning[self.in_task]
        labels = self.batches.labels[record, 0].cpu().numpy()
        logits = (_classify_view(classify, self._sample_view(record, lead_count)) for lead_count in (12, 1))
        return float(np.mean([roc_auc_score(labels, values[:, 0].cpu().numpy()) for values in logits]))


@torch.no_grad()
def _classify_view(classify: Callable[[Tensor, Tensor], Tensor], view: Batch) -> Tensor:
    parts = zip(view.beats_uv.split(INFERENCE_BATCH), view.lead_ids.split(INFERENCE_BATCH), strict=True)
    return torch.cat([classify(*part) for part in parts])
