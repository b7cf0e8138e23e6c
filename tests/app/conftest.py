import pytest
from app_client import running


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    with running(tmp_path_factory.mktemp("verdicts")) as client:
        yield client


@pytest.fixture
def client(app, tmp_path):
    """The shared app, with no open file and no verdicts."""
    workspace = app.server.workspace
    workspace.verdict_folder = tmp_path / "verdicts"
    yield app
    for key in list(workspace.sessions):
        workspace.close(key)
