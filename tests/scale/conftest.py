import pytest
from made_files import orders, with_mistakes, write_folder


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="package")
def planted():
    return with_mistakes(orders(4_000))


@pytest.fixture
def table(planted):
    return planted[0]


@pytest.fixture
def mistakes(planted):
    return planted[1]


@pytest.fixture
def logs(table, tmp_path):
    return write_folder(table, tmp_path / "logs")
