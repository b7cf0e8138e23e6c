"""What the app answers. Pages are drawn on the server, and bad input is a 400 with its message."""

import shutil
import tempfile
from collections.abc import AsyncIterable
from pathlib import Path
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Body, Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse
from fastapi.sse import EventSourceResponse
from fastapi.staticfiles import StaticFiles
from starlette.background import BackgroundTask

from outcrop.app import downloads, pages
from outcrop.app.choices import Choices
from outcrop.app.session import Session
from outcrop.app.work import problem_in_words
from outcrop.app.workspace import Workspace
from outcrop.errors import InputError
from outcrop.jobs.cleaning.plan import Outliers
from outcrop.report.page import assets

_PULSE = 0.05  # seconds between looks at a job's progress
_LARGEST_FORM = 8 * 2**20


def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


def _session(key: str, request: Request) -> Session:
    return _workspace(request).session(key)


Files = Annotated[Workspace, Depends(_workspace)]
File = Annotated[Session, Depends(_session)]
Form = Annotated[list[tuple[str, str]], Body()]

router = APIRouter(default_response_class=HTMLResponse)


def create_app(workspace: Workspace, most_upload_mb: int) -> FastAPI:
    app = FastAPI(
        openapi_url=None,  # its pages load scripts from elsewhere
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        max_body_size=_LARGEST_FORM,
    )
    app.state.workspace, app.state.most_upload_mb = workspace, most_upload_mb
    app.include_router(router)
    app.router.add_api_route("/files", upload, methods=["POST"], max_body_size=most_upload_mb * 10**6)
    app.mount("/static", StaticFiles(packages=[("outcrop.app", "static")]))
    app.add_exception_handler(InputError, lambda _, error: PlainTextResponse(problem_in_words(error), 400))
    app.add_exception_handler(Exception, lambda _, error: PlainTextResponse(problem_in_words(error), 500))
    return app


async def upload(name: str, request: Request, files: Files) -> dict[str, str]:
    return {"page": f"files/{await files.open_upload(name, request.stream())}"}


@router.get("/")
def home(request: Request, files: Files) -> str:
    return pages.home(request.scope["root_path"], files.sessions, request.app.state.most_upload_mb)


@router.get("/report/{name}")
def report_asset(name: str) -> Response:
    if name not in assets():
        return Response(status_code=404)
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    return Response(assets()[name], media_type=kind, headers={"cache-control": "private, max-age=86400"})


@router.post("/example", response_class=JSONResponse)
def open_example(files: Files) -> dict[str, str]:
    return {"page": f"files/{files.open_example()}"}


@router.get("/files/{key}", response_model=None)
def file_page(key: str, request: Request, files: Files) -> str | Response:
    root = request.scope["root_path"]
    return (
        pages.file(root, key, files.sessions[key]) if key in files.sessions else RedirectResponse(f"{root}/")
    )


@router.delete("/files/{key}")
def close(key: str, files: Files) -> None:
    files.close(key)


@router.get("/files/{key}/setup")
def setup(session: File) -> str:
    return pages.setup(session)


@router.get("/files/{key}/result")
def result(session: File, shown: pages.ListName = "queue") -> str:
    return pages.result(session, shown)


@router.post("/files/{key}/run")
def run(session: File, form: Form) -> None:
    session.start(Choices.of(form))


@router.post("/files/{key}/cut")
def move_cut(session: File, form: Form) -> None:
    session.move_cut(Choices.of(form))


@router.post("/files/{key}/cancel")
def cancel(session: File) -> None:
    session.work.cancel()


@router.get("/files/{key}/progress", response_class=EventSourceResponse)
async def watch(session: File) -> AsyncIterable[dict[str, Any]]:
    """Each step of the job, and last how it ended."""
    told = None
    while (work := session.work).is_running:
        if (news := {"state": "running", "is_read": bool(session.opened), **work.step._asdict()}) != told:
            yield (told := news)
        await anyio.sleep(_PULSE)
    state = "cancelled" if work.is_cancelled else "failed" if work.problem else "done"
    yield {"state": state, "problem": work.problem}


@router.post("/files/{key}/verdicts")
def judge(
    session: File,
    edition: Annotated[str, Body()],
    row: Annotated[int, Body()],
    is_outlier: Annotated[bool | None, Body()] = None,
    shown: pages.ListName = "queue",
) -> str:
    session.judge(edition, row, is_outlier)
    return pages.review(session, shown)


@router.get("/files/{key}/downloads/{what}")
def download(session: File, what: str, format: str = ".csv", outliers: Outliers = "expected") -> Response:
    run, folder = session.finished(), Path(tempfile.mkdtemp(dir=session.path.parent))
    path = downloads.write(run, what, folder / session.path.name, format, outliers)
    return FileResponse(path, filename=path.name, background=BackgroundTask(shutil.rmtree, folder, True))
