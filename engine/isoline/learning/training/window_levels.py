"""The first stage of training: the two lower levels, on PTB-XL."""

from dataclasses import replace
from pathlib import Path

from isoline.analysis.model.manifest import Manifest
from isoline.learning.datasets import ptbxl
from isoline.learning.export import bundle_writer
from isoline.learning.network.hierarchy import Network
from isoline.learning.training.config import TrainingConfig
from isoline.learning.training.pattern import PatternTrainer, standardize_vectors
from isoline.learning.training.text_embeddings import load_text_embeddings


def train_window_levels(
    network: Network,
    training_config: TrainingConfig,
    data_directory: Path,
    work_directory: Path,
    output_directory: Path,
) -> Manifest:
    """Writes their graphs into `output_directory`, and returns their manifest."""
    records = [record for record in ptbxl.list_records(data_directory) if record.fold <= ptbxl.TUNING_FOLD]
    measured = ptbxl.measure_records(records, work_directory / "ptb-xl.npz")
    texts = load_text_embeddings(data_directory / "ptb-xl", work_directory)
    trainer = PatternTrainer(network.window, network.pattern, measured, training_config)
    trainer.train_beat_level(texts)
    trainer.train_inter_beat_level()
    scaling, thresholds = trainer.calibrate()
    bundle_writer.export_window_levels(network, output_directory)
    bundle_writer.export_descriptions(
        network, standardize_vectors(texts.description_vectors), output_directory
    )
    return replace(
        bundle_writer.create_manifest(network, "lower levels"),
        thresholds=thresholds,
        calibration={"pattern": scaling},
        training={"ptb_xl_records": len(trainer.batches.training)},
    )
