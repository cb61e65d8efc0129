"""A small service in several builds: api.py PORT BUILD [CERT KEY]. It logs to the file $SEEN."""

import hashlib
import os
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

port, build, *tls = sys.argv[1:]
if build == "broken":
    sys.exit(f"cannot open the database with {os.environ.get('API_TOKEN')}")
started_s = time.process_time()


class Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.0" if build == "simple" else "HTTP/1.1"
    wbufsize = -1

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = (
            self.command,
            self.path,
            self.headers["Authorization"],
            self.headers["Content-Type"],
        )
        if "SEEN" in os.environ:
            with open(os.environ["SEEN"], "a") as log:  # noqa: PTH123
                print((*seen, body), file=log)
        status = {"/missing": 404, "/moved": 302}.get(self.path, 201 if body else 200)
        if build == "wrong":
            print("refused", seen, flush=True)
            status = 500
        if build == "slow":
            time.sleep(0.02)
        is_cold = build == "cold" and time.process_time() < started_s + 0.45
        is_heavy = is_cold or (build == "heavy" and body)
        hashlib.pbkdf2_hmac("sha256", b"", b"", 6000 if is_heavy else 500)
        reply = os.urandom(os.urandom(1)[0])
        self.send_response(status)
        self.send_header("Location", "/items/1")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else reply)

    do_GET = do_POST = do_HEAD = do_PUT = answer

    def log_message(self, *_):
        pass


with ThreadingHTTPServer(("127.0.0.1", int(port)), Api) as server:
    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.load_cert_chain(*tls)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print(server.server_port, flush=True)
    server.serve_forever()
