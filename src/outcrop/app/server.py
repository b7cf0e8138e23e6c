"""The app on a loopback port."""

import os
import socket
from pathlib import Path

import uvicorn

from outcrop.app.guard import LOOPBACK, Guard
from outcrop.app.routes import create_app
from outcrop.app.workspace import Workspace
from outcrop.errors import InputError


class Server(uvicorn.Server):
    """It listens as soon as it is made, so its address works before `serve_until_stopped` is called."""

    def __init__(self, port: int, verdict_folder: Path, most_upload_mb: int) -> None:
        if not 0 <= port < 2**16:
            raise InputError(f"The port must be from 0 to 65535, not {port}.")
        if most_upload_mb < 1:
            raise InputError("--max-upload must be at least 1.")
        try:
            self._listener = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise InputError(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.") from error
        self.workspace = Workspace(verdict_folder)
        self.guard = Guard(create_app(self.workspace, most_upload_mb), self._listener.getsockname()[1])
        # An access log would hold the token.
        quiet = {"access_log": False, "log_level": "warning"}
        super().__init__(
            uvicorn.Config(self.guard, lifespan="off", ws="none", proxy_headers=False, **quiet)  # type: ignore[arg-type]
        )

    def serve_until_stopped(self) -> None:
        self.run([self._listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Closing the files first ends their progress streams, for which uvicorn would wait."""
        self.workspace.close_all()
        await super().shutdown(sockets)
