import pytest

from isoline.review.store.store import Store


@pytest.fixture
def store():
    return Store()
