"""Serves a folder, and never answers its third request: stuck.py HOST PORT FOLDER."""

import itertools
import sys
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

host, port, folder = sys.argv[1:]
numbers = itertools.count(1)


class Stuck(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if next(numbers) == 3:
            time.sleep(600)
        super().do_GET()


ThreadingHTTPServer((host, int(port)), partial(Stuck, directory=folder)).serve_forever()
