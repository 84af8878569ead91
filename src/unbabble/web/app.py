"""The HTTP API, and the page's static files."""

import asyncio
import mimetypes
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.concurrency import run_in_threadpool
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect

from unbabble.dsp.arrays import Floats
from unbabble.dsp.atomic import writing
from unbabble.errors import UnbabbleError
from unbabble.web.desk import Desk
from unbabble.web.files import shown_name
from unbabble.web.guard import HOSTS, SameOrigin
from unbabble.web.keeping import keep_cover, keep_upload
from unbabble.web.orders import MAX_FILES, Order
from unbabble.web.suggesting import suggest

STATIC = Path(__file__).with_name("static")
MAX_UPLOAD = 16 * 10**9
MAX_ORDER = 1 << 16
MAX_SAMPLES = 1 << 18
MAX_COLUMNS = 2048
BYTES = "application/octet-stream"

Seconds = Annotated[float, Query(ge=0, le=1e7)]


def create_app(desk: Desk, max_upload: int = MAX_UPLOAD) -> FastAPI:
    # FastAPI's own documentation pages load from a CDN.
    app = FastAPI(title="unbabble", docs_url=None, redoc_url=None, max_body_size=MAX_ORDER)
    app.add_middleware(SameOrigin)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=HOSTS)

    @app.exception_handler(UnbabbleError)
    def refuse(request: Request, error: UnbabbleError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def refuse_malformed(request: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"detail": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())}, 422)

    @app.exception_handler(ClientDisconnect)
    def abandon(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=400)

    @app.get("/api/limits")
    def limits() -> dict[str, Any]:
        return {"upload_bytes": max_upload, "files": MAX_FILES, "server": desk.id}

    @app.post("/api/files", status_code=202, max_body_size=max_upload)
    async def upload(request: Request, name: str = "", cover: bool = False) -> dict[str, Any]:
        """The body is a recording or a voice file, or else an episode's `cover`. Returns the job that checks it."""
        job = desk.open("upload")
        path = job.new_path(shown_name(name))
        try:
            with writing(job.folder.parent), path.open("wb") as file:
                async for chunk in request.stream():
                    await run_in_threadpool(file.write, chunk)
        except BaseException:
            desk.delete(job)
            raise
        desk.start(job, lambda job: (keep_cover if cover else keep_upload)(job, path))
        return job.to_json()

    @app.get("/api/files/{key}")
    def download(key: str) -> FileResponse:
        file = desk.file(key)
        return FileResponse(file.path, media_type=BYTES, filename=file.name)

    @app.get("/api/files/{key}/samples")
    def samples(
        key: str,
        start: Annotated[int, Query(ge=0)],
        count: Annotated[int, Query(ge=1, le=MAX_SAMPLES)],
        channel: int | None = None,
    ) -> Response:
        """Float32 samples, one channel after the other."""
        return _floats(desk.file(key).sound.sound(start, count, channel))

    @app.get("/api/files/{key}/picture")
    def picture(
        key: str,
        start: Seconds,
        end: Seconds,
        columns: Annotated[int, Query(ge=1, le=MAX_COLUMNS)],
        channel: int | None = None,
    ) -> Response:
        """For each column, in float32, the peak and then the spectrum."""
        if end <= start:
            raise UnbabbleError(f"there is nothing from {start:g} s to {end:g} s; give a start before the end")
        return _floats(desk.file(key).sound.picture(start, end, columns, channel))

    @app.get("/api/suggestion")
    async def suggestion(files: Annotated[list[str], Query(min_length=1, max_length=MAX_FILES)]) -> dict[str, Any]:
        try:
            suggested = await run_in_threadpool(suggest, [desk.file(key).sound for key in files])
        except asyncio.CancelledError:  # the first can outlast Ctrl-C, which should print no traceback
            raise HTTPException(503, "unbabble is stopping") from None
        return {**asdict(suggested), "apart": [files[k] for k in suggested.apart]}

    @app.post("/api/jobs", status_code=202)
    def start(order: Order) -> dict[str, Any]:
        files = [desk.file(key) for key in order.ids()]
        job = desk.open(order.job, files)
        desk.start(job, lambda job: order.run(job, files))
        return job.to_json()

    @app.get("/api/jobs/{key}")
    def status(key: str) -> dict[str, Any]:
        return desk.job(key).to_json()

    @app.delete("/api/jobs/{key}", status_code=204)
    def delete(key: str) -> None:
        """Cancel the job if it is unfinished, and delete its files."""
        desk.delete(desk.job(key))

    mimetypes.add_type("text/javascript", ".js")  # Windows may have it as plain text, which no browser will run
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


def _floats(values: Floats) -> Response:
    return Response(values.astype("<f4").tobytes(), media_type=BYTES)
