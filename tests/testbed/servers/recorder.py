"""Logs every request to $SEEN: recorder.py HOST PORT [CERT KEY].

Of each four replies, the third is a redirect and the fourth an error.
"""

import itertools
import json
import os
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

host, port, *tls = sys.argv[1:]
statuses = itertools.cycle([201, 201, 302, 500])
log = os.open(os.environ["SEEN"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


class Recorder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            return  # the run ended
        seen = {name.lower(): value for name, value in self.headers.items()}
        seen |= {"line": self.requestline, "body": body.hex(), "peer": self.client_address[0]}
        seen["alpn"] = self.connection.selected_alpn_protocol() if tls else None
        os.write(log, json.dumps(seen).encode() + b"\n")
        self.send_response(next(statuses))
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


with ThreadingHTTPServer((host, int(port)), Recorder) as server:
    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*tls)
        context.set_alpn_protocols(["h2", "http/1.1"])  # a bait for a client that offers both
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()
