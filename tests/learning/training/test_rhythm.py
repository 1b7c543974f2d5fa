import numpy as np
import pytest

from isoline.learning.datasets.rhythm_records import FOLD_COUNT, list_records
from isoline.learning.training.rhythm import training
from isoline.learning.training.rhythm.augmentation import load_training_noise
from isoline.learning.training.rhythm.examples import Examples, build_holter_examples
from isoline.learning.training.rhythm.waveform_examples import WaveformExamples, build_waveform_examples


@pytest.fixture(scope="module")
def records(data):
    return list_records(data)


def test_list_records_each_subject_lies_in_one_fold(records):
    assert len({(record.subject, record.fold) for record in records}) == len({r.subject for r in records})
    assert {record.fold for record in records} == set(range(FOLD_COUNT))
    subjects = {record.header.stem: record.subject for record in records}
    assert subjects["p01c"] == subjects["p02c"] == subjects["p38c"] != subjects["p05c"]
    assert subjects["s20271"] == subjects["s20274"]


def test_train_networks_excluded_subject_does_not_affect_weights(data, records):
    noise, selected = load_training_noise(data), [r for r in records if r.header.stem in ("119", "207")]
    parts = [next(build_holter_examples(record, noise)) for record in selected]
    graphs = (training.BEAT_GRAPH, training.CONDUCTION_GRAPH, training.ATRIAL_GRAPH)
    examples = {graph: Examples.concatenate(column) for graph, *column in zip(graphs, *parts, strict=True)}
    waveforms = WaveformExamples.concatenate([next(build_waveform_examples(record)) for record in selected])
    training_set = training.RhythmTrainingSet(examples, waveforms, noise)
    before = training.train_networks(training_set, ["mitdb/119"], budget=0.003).state_dict()

    excluded = training.hash_subject("mitdb/119")
    waveforms.samples_uv[waveforms.subject == excluded] = np.nan
    for table in examples.values():
        table.shared_features[table.subject == excluded] = np.nan
    after = training.train_networks(training_set, ["mitdb/119"], budget=0.003).state_dict()
    assert all(weights.equal(after[name]) for name, weights in before.items())
