"""Answers each connection in a new process that spends 20 ms of CPU, and never waits for it."""

import os
import signal
import socket
import sys
import time

port, style = int(sys.argv[1]), sys.argv[2]
if style == "ignoring":
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
listener = socket.create_server(("127.0.0.1", port))
while True:
    connection, _ = listener.accept()
    child = os.fork()
    if child:
        connection.close()
        if style == "orphaning":
            os.waitpid(child, 0)
        continue
    if style == "orphaning" and os.fork():
        os._exit(0)
    if connection.recv(65536):
        while time.process_time() < 0.02:
            pass
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok")
    os._exit(0)
