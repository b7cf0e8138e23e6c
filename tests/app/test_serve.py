import os
import signal
import subprocess
import sys

import httpx
import pytest
import samples

from outcrop.cli import main


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_it_prints_the_address_of_the_file_and_stops_cleanly(tmp_path):
    samples.mixed().write_csv(path := tmp_path / "people.csv", separator="|")
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "outcrop", "app", path, "--separator", "|", "--verdict-folder"]
    command.append(tmp_path)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}, text=True, **pipes) as app:
        try:
            url = app.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(trust_env=False, timeout=120) as client:
                assert '"done"' in client.get(f"{url}/progress").text
                assert "people.csv --separator &#39;|&#39;" in client.get(f"{url}/result").text
        finally:
            app.send_signal(signal.SIGINT)
        assert "Traceback" not in app.stderr.read()
    assert app.returncode == 130
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "Cannot read missing.csv"),
        (["--port", "70000"], "The port must be from 0 to 65535"),
        (["--max-upload", "0"], "--max-upload must be at least 1"),
        (["--sheet", "2"], "Reading options need a file"),
    ],
)
def test_bad_options_are_named(arguments, message, capsys):
    assert main(["app", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_a_port_that_is_taken_is_named(client, capsys):
    assert main(["app", "--port", str(port := client.base_url.port)]) == 2
    assert f"Cannot listen on port {port}" in capsys.readouterr().err


def test_without_the_extra_it_says_how_to_install_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert main(["app"]) == 2
    assert 'pip install ".[app]"' in capsys.readouterr().err


def test_other_commands_do_not_load_the_server():
    check = "import sys, outcrop.cli; sys.exit('fastapi' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
