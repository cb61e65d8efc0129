"""A small JSON service in several builds, for the gate's trials: service.py PORT BUILD."""

import asyncio
import json
import random
import sys
import threading
import time

port, build = sys.argv[1:]
ITEMS = [{"id": n, "name": f"item {n}", "tags": ["a", "b"], "price": n / 8} for n in range(12)]
TABLE = [str(n) for n in range(100_000)]


def work(rounds):
    for _ in range(rounds):
        text = json.dumps(json.loads(json.dumps(ITEMS)))
    return text.encode()


def housekeeping():
    """A cost that does not grow with the load."""
    while True:
        work(40)
        time.sleep(0.01)


class Service(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        if data.startswith((b"GET", b"POST")):  # and not a body that came apart from its head
            body = work(22 if build == "more_work" and data.startswith(b"POST") else 20)
            if build == "more_memory":
                sum(map(len, random.choices(TABLE, k=400)))
            reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
            if build == "waits":
                asyncio.get_running_loop().call_later(0.002, self.transport.write, reply)
            else:
                self.transport.write(reply)


async def serve():
    server = await asyncio.get_running_loop().create_server(Service, "127.0.0.1", int(port))
    await server.serve_forever()


if build == "background":
    threading.Thread(target=housekeeping, daemon=True).start()
asyncio.run(serve())
