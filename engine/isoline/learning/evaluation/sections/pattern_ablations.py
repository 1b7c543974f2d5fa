"""The effect of each part of the two lower levels on the resting pattern, retrained at a reduced budget."""

import copy
from dataclasses import replace
from functools import cached_property, partial
from inspect import getfile
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from isoline.analysis.model.bundle import load_bundle
from isoline.learning.evaluation.result_cache import ResultCache
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.sections.pattern import collect_pattern_scores
from isoline.learning.evaluation.study import Study
from isoline.learning.evaluation.tables import Cell, format_metric_table
from isoline.learning.network import beat_level, inter_beat_level, pattern_head, window_level
from isoline.learning.network.config import NetworkConfig
from isoline.learning.training import pattern, pattern_batches
from isoline.learning.training.config import TrainingConfig
from isoline.learning.training.text_embeddings import TextEmbeddings, load_text_embeddings
from isoline.review.scoring.ranking import RankingScorer
from isoline.signal.measurements import Floats

BEAT_STEPS, INTER_BEAT_STEPS = 1000, 150
VARIANTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "Full model": ({}, {}),
    "Full model, another seed": ({}, {"seed": 1}),
    "Without the beat level": ({"use_beat": False}, {}),
    "Without the inter-beat level": ({"use_inter_beat": False}, {}),
    "Without the convolutional classifier": ({"pattern_convolution_dim": 0}, {}),
    "Without text alignment": ({}, {"align_text": False}),
}
"""Changes to the network's configuration, and to the training configuration."""
_LEAD_COUNTS = (12, 1)
_COLUMNS = {"12": ("AUROC, 12 leads", 3), "1": ("AUROC, any one lead", 3)}
_TRAINED_MODULES = (beat_level, inter_beat_level, pattern_head, window_level, pattern, pattern_batches)


def evaluate_section(study: Study) -> Section:
    config = NetworkConfig.from_json(load_bundle(study.model).manifest.config)
    reduced = TrainingConfig(beat_steps=BEAT_STEPS, inter_beat_steps=INTER_BEAT_STEPS)
    development, test = study.ptbxl_development, study.ptbxl_test
    source_files = [Path(__file__), *(Path(getfile(module)) for module in _TRAINED_MODULES)]
    cache = ResultCache(study.work_directory, chain(development.arrays, test.arrays), source_files)
    trainer = _VariantTrainer(study)
    in_task = np.array([record.in_paper_task for record in test.records])
    metrics: dict[str, dict[str, Cell]] = {}
    for name, (network_changes, training_changes) in VARIANTS.items():
        changed = replace(config, **network_changes), replace(reduced, **training_changes)
        logits = cache.load_or_compute(
            f"pattern ablation, {[settings.to_lower_level_json() for settings in changed]}",
            partial(trainer.compute_test_logits, *changed),
        )
        cases = [collect_pattern_scores(test.records, values, "pattern").select(in_task) for values in logits]
        aurocs = [RankingScorer(lead_cases).estimate_metrics()["auroc"] for lead_cases in cases]
        metrics[name] = dict(zip(_COLUMNS, aurocs, strict=True))
    blocks = [
        f"The paper's task on PTB-XL fold {test.records[0].fold}. Every row is trained anew for "
        f"{BEAT_STEPS:,} of the usual {TrainingConfig().beat_steps:,} steps. So the rows compare with each "
        "other, not with the tables above, and the second seed shows how much is chance.",
        format_metric_table("Variant", _COLUMNS, metrics),
        "Without a level, its output is cut off from the pattern; the inter-beat level still reads encoded "
        "beats. The paper's rows without alignment and without the contrastive loss are one row here, since "
        "that loss is the only way in which text acts.",
    ]
    return Section(blocks)


class _VariantTrainer:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._beat_levels: dict[TrainingConfig, dict[str, Any]] = {}

    @cached_property
    def _texts(self) -> TextEmbeddings:
        return load_text_embeddings(self._study.data_directory / "ptb-xl", self._study.work_directory)

    def compute_test_logits(self, config: NetworkConfig, training_config: TrainingConfig) -> list[Floats]:
        """[test record, PATTERN_OUTPUTS] for each of _LEAD_COUNTS."""
        development, test = self._study.ptbxl_development, self._study.ptbxl_test
        measured = development.concatenate(test)
        torch.manual_seed(training_config.seed)
        encoder = window_level.WindowEncoder(config)
        classifier = window_level.PatternClassifier(config, encoder.beat)
        trainer = pattern.PatternTrainer(encoder, classifier, measured, training_config)
        # The beat level does not depend on the network's switches, so it is trained once per configuration.
        if training_config not in self._beat_levels:
            trainer.train_beat_level(self._texts)
            self._beat_levels[training_config] = copy.deepcopy(classifier.state_dict())
        state = self._beat_levels[training_config]
        classifier.eval().load_state_dict({name: state[name] for name in classifier.state_dict()})
        if config.use_inter_beat:
            trainer.train_inter_beat_level()
        record = torch.arange(len(development.records), len(measured.records))
        torch.manual_seed(0)
        return [trainer.compute_logits(record, lead_count) for lead_count in _LEAD_COUNTS]
