"""Spoils some replies, and logs each request's fate: lossy.py HOST PORT CERT KEY LOG.

A path such as /404/drop/hang gives the usual status, and then the faults of the tenth request, the
twentieth and so on. The first request is the testbed's own, and is not logged.
"""

import itertools
import os
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

host, port, *tls, log_file = sys.argv[1:]
numbers = itertools.count()
log = os.open(log_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT)


class Lossy(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        number = next(numbers)
        _, status, *faults = self.path.split("/")
        fault = dict(zip(itertools.count(10, 10), faults)).get(number, "none")
        if number:
            os.write(log, f"{fault}\n".encode())
        time.sleep(600 if fault == "hang" else 0.005)
        if fault == "drop":
            self.close_connection = True
            return
        body = b"" if fault == "empty" else 'an "itém" [1]\n'.encode()
        self.send_response(int(fault if fault.isdigit() else status))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


with ThreadingHTTPServer((host, int(port)), Lossy) as server:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*tls)
    context.set_alpn_protocols(["http/1.1"])
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()
