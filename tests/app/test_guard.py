"""The guards, tried only on the app that each test starts."""

from urllib.parse import urlsplit

import pytest
import samples
from app_client import File, running


def origin_of(client):
    return f"http://{urlsplit(client.url).netloc}"


def test_it_listens_on_loopback_alone(client):
    [listener] = client.server.servers[0].sockets
    assert listener.getsockname()[0] == "127.0.0.1"


def test_every_address_needs_the_token(client):
    page = File(client, samples.mixed()).page
    for path in [
        "",
        "static/app.css",
        "report/report.js",
        page,
        f"{page}/result",
        f"{page}/downloads/results",
    ]:
        assert client.get(path).status_code == 200
        for start in [origin_of(client), client.url[:-2], f"{origin_of(client)}/é"]:
            assert client.get(f"{start}/{path}").status_code == 403
    assert client.post(f"{origin_of(client)}/example").status_code == 403


def test_each_start_has_a_token_of_its_own(client, tmp_path):
    with running(tmp_path) as other:
        assert other.get(origin_of(other) + urlsplit(client.url).path).status_code == 403


def test_the_address_for_the_browser_works_once(client):
    ticket = client.server.guard.single_use_url("files/1")
    assert client.url not in ticket
    assert client.get(ticket).headers["location"] == f"{client.url}files/1"
    assert client.get(ticket).status_code == 403


@pytest.mark.parametrize(
    "host", ["other.example:{port}", "127.0.0.1.other.example:{port}", "127.0.0.1:1", ""]
)
def test_another_host_header_is_refused(client, host):
    port = urlsplit(client.url).port
    assert client.get("", headers={"host": host.format(port=port)}).status_code == 403
    assert client.get("", headers={"host": f"localhost:{port}"}).status_code == 200


@pytest.mark.parametrize("origin", ["http://other.example", "null", "http://127.0.0.1:1"])
def test_another_origin_header_is_refused(client, origin):
    assert client.post("example", headers={"origin": origin}).status_code == 403
    assert not client.server.workspace.sessions
    assert client.post("files?name=a", content=b"a", headers={"origin": origin_of(client)}).status_code == 200


def test_an_upload_over_the_limit_is_refused_and_leaves_nothing(tmp_path):
    with running(tmp_path, most_upload_mb=1) as client:
        kept = File(client, b"PAR1" + bytes(999_996))
        scratch = client.server.workspace.session(kept.page.removeprefix("files/")).path.parents[1]
        over = bytes(1_000_001)
        for content in (over, iter([over[:600_000], over[600_000:]])):  # with a length, and without
            assert client.post("files?name=big.csv", content=content).status_code == 413
        assert len(client.server.workspace.sessions) == len(list(scratch.iterdir())) == 1
    assert not scratch.exists()


def test_an_upload_may_be_larger_than_a_form(tmp_path):
    with running(tmp_path, most_upload_mb=20) as client:
        assert "Parquet file is damaged" in File(client, b"PAR1" + bytes(10**7)).ending["problem"]


def test_the_name_of_an_upload_is_never_a_path(client, tmp_path):
    (theirs := tmp_path / "theirs.csv").write_text("private\n1\n2\n3\n")
    for name in [str(theirs), f"../../..{theirs}", "..", "a\0b", "x" * 999, "é" * 300]:
        opened = File(client, b"sent\n1\n2\n4\n", name)
        assert opened.results().columns[0] == "sent"
    assert theirs.read_text() == "private\n1\n2\n3\n"


@pytest.mark.parametrize("path", ["static/%2e%2e/guard.py", "report/page.py", "docs", "openapi.json"])
def test_only_the_apps_own_assets_are_served(client, path):
    assert client.get(path).status_code == 404


def test_a_download_is_chosen_from_a_list(client):
    page = File(client, samples.mixed()).page
    assert client.get(f"{page}/downloads/results", params={"format": "/x.csv"}).status_code == 400
    assert client.get(f"{page}/downloads/data.csv").status_code == 400


def test_pages_may_load_nothing_from_elsewhere(client):
    headers = client.get("").headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert headers["referrer-policy"] == "same-origin"
    assert "set-cookie" not in headers
