"""An HTTP/1.1 server with a chosen fault: faulty.py HOST PORT CERT KEY FILE FAULT."""

import os
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

host, port, cert, key, file, fault = sys.argv[1:]
body = Path(file).read_bytes() + (b"!" if fault == "long" else b"")
status = 404 if fault == "missing" else 200
reply = f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(cert, key)
if fault == "daemon":
    subprocess.Popen(["sleep", "600"], start_new_session=True)


def serve(plain):
    with suppress(OSError), tls.wrap_socket(plain, server_side=True) as connection:
        while fault != "impatient" and connection.recv(4096):
            if fault == "crash":
                print(f"giving up on {socket.gethostname()} in {Path(__file__)}", flush=True)
                os._exit(3)
            connection.sendall(reply)


with socket.create_server((host, int(port))) as listener:
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0],)).start()
