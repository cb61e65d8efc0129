"""The ASGI application that docs/measuring.md gives for hypercorn."""

import os
from pathlib import Path

BODY = Path(os.environ["FILE"]).read_bytes()


async def app(scope, receive, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": BODY})
