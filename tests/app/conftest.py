import pytest
from app_client import running


@pytest.fixture
def client(tmp_path):
    with running(tmp_path / "verdicts") as client:
        yield client
