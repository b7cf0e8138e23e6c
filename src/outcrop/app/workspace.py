"""The files that are open in the app. Each is a private copy, which goes when the app stops."""

import re
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterable
from pathlib import Path

import anyio

from outcrop.api.examples import example
from outcrop.app.choices import Choices
from outcrop.app.session import Session
from outcrop.errors import InputError
from outcrop.files.reader import read_bytes
from outcrop.files.writer import write_table


class Workspace:
    def __init__(self, verdict_folder: Path) -> None:
        self.verdict_folder = verdict_folder
        self.sessions: dict[str, Session] = {}
        self._scratch = tempfile.TemporaryDirectory(prefix="outcrop-", ignore_cleanup_errors=True)

    def open_path(self, path: Path, choices: Choices) -> str:
        """For the file on the command line. No request leads here."""
        content, copy = read_bytes(path.expanduser()), self._place(path.name)
        copy.write_bytes(content)
        return self._open(copy, str(path), choices)

    def open_example(self) -> str:
        write_table(example(), copy := self._place("orders.csv"))
        return self._open(copy, copy.name, Choices())

    async def open_upload(self, name: str, chunks: AsyncIterable[bytes]) -> str:
        name = re.split(r"[/\\]", name)[-1] or "data"
        copy = self._place(name)
        try:
            async with await anyio.open_file(copy, "wb") as out:
                async for chunk in chunks:
                    await out.write(chunk)
        except BaseException:
            shutil.rmtree(copy.parent)
            raise
        return await anyio.to_thread.run_sync(self._open, copy, name, Choices())

    def session(self, key: str) -> Session:
        if key not in self.sessions:
            raise InputError("That file is no longer open. Open it again: its verdicts are kept.")
        return self.sessions[key]

    def close(self, key: str) -> None:
        if session := self.sessions.pop(key, None):
            session.work.cancel()
            shutil.rmtree(session.path.parent, ignore_errors=True)

    def close_all(self) -> None:
        for key in list(self.sessions):
            self.close(key)
        self._scratch.cleanup()

    def _place(self, name: str) -> Path:
        """A path in a new folder. It resembles `name` because reports show it."""
        plain = re.sub(r"[^\w .()-]", "_", name)[-50:].strip(". ")
        return Path(tempfile.mkdtemp(dir=self._scratch.name)) / (plain or "data")

    def _open(self, copy: Path, name: str, choices: Choices) -> str:
        key = secrets.token_hex(4)
        self.sessions[key] = Session(copy, name, self.verdict_folder, choices)
        return key
