import pytest

import isoline
from tests.support.release import extract_archive


@pytest.fixture
def recording_directory(workspace):
    """Fills the test's workspace with the released one. The recordings are no longer at their stored path."""
    extract_archive("workspace.tar.xz", workspace.parent)
    assert (workspace / "store.sqlite").is_file()
    return workspace.parent / "recordings"


@pytest.fixture
def released_store(recording_directory):
    with isoline.Store() as store:
        yield store
