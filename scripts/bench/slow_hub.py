"""A Hub on loopback that serves each folder as `miner/NAME`, and takes its time over weights."""

import hashlib
import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from common.worker_process import REVISION


def listed(file: Path) -> dict[str, str | int]:
    content = file.read_bytes()
    git_id = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    return {"type": "file", "path": file.name, "size": len(content), "oid": git_id}


@contextmanager
def serving(repos: Path, download_s: float) -> Iterator[str]:
    """Gives the Hub's URL."""

    class Hub(BaseHTTPRequestHandler):
        def content(self) -> bytes:
            match urlsplit(self.path).path.strip("/").split("/"):
                case ["api", "models", "miner", name, "tree", _]:
                    return json.dumps([listed(file) for file in (repos / name).iterdir()]).encode()
                case ["api", "models", "miner", name, "revision", _]:
                    info = {"id": f"miner/{name}", "sha": REVISION, "private": False}
                    return json.dumps(info).encode()
                case ["miner", name, "resolve", _, file]:
                    return (repos / name / file).read_bytes()
                case _:
                    raise LookupError(self.path)

        def do_HEAD(self) -> None:
            self.send_response(200)
            self.send_header("Content-Length", str(len(self.content())))
            self.end_headers()

        def do_GET(self) -> None:
            self.do_HEAD()
            if self.path.endswith("/model.safetensors"):
                time.sleep(download_s)
            self.wfile.write(self.content())

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
