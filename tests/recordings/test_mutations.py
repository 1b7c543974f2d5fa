from random import Random

from tests.support.mutations import read_mutated_file, write_sample_files


def test_readers_mutated_file_returns_result_or_clear_error(tmp_path):
    for path, files in write_sample_files(tmp_path):
        was_read = [read_mutated_file(path, files, Random(seed)) for seed in range(40)]
        assert any(was_read), path
        assert not all(was_read), path
