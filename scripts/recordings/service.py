"""service.py PORT ROUNDS [leak|cache|waits]: a service on loopback that works on one core.

/items costs ROUNDS rounds of hashing, and /search some times as many. With `leak`, each request
keeps 2 KiB, and every 50th a descriptor. With `cache`, only the last 1,000 requests keep 8 KiB.
With `waits`, a request also waits for 10 ms times its cost, as it would for a database.
"""

import asyncio
import collections
import hashlib
import itertools
import os
import sys

SEARCH_COST = 4.0
REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

port, rounds, fault = int(sys.argv[1]), int(sys.argv[2]), "".join(sys.argv[3:])
served = itertools.count(1)
leaked = []
cache = collections.deque(maxlen=1000)


async def work(request):
    cost = SEARCH_COST if request.startswith(b"GET /search") else 1
    hashlib.pbkdf2_hmac("sha256", b"a", b"b", int(cost * rounds))
    if fault == "waits":
        await asyncio.sleep(0.01 * cost)
    if fault == "cache":
        cache.append(os.urandom(8192))
    if fault == "leak":
        leaked.append(os.urandom(2048))
        if next(served) % 50 == 0:
            leaked.append(os.open(os.devnull, os.O_RDONLY))


async def serve(reader, writer):
    try:
        while True:
            await work(await reader.readuntil(b"\r\n\r\n"))
            writer.write(REPLY)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", port)
    await server.serve_forever()


asyncio.run(main())
