"""Kernels that run one bundled notebook after another, and so import the libraries only once."""

from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue

from jupyter_client.manager import KernelManager
from traitlets.config import Config

KERNEL = Config({"KernelManager": {"transport_encryption": "auto"}})


class Kernels:
    """Lends each kernel to one thread at a time. papermill starts it on its first use."""

    def __init__(self) -> None:
        self._idle: SimpleQueue[KernelManager] = SimpleQueue()

    @contextmanager
    def lent(self) -> Iterator[KernelManager]:
        """Give an idle kernel for the block, or a new one."""
        try:
            kernel = self._idle.get_nowait()
        except Empty:
            client = "jupyter_client.asynchronous.AsyncKernelClient"  # which notices a dead kernel
            kernel = KernelManager(kernel_name="python3", client_class=client, config=KERNEL)
        try:
            yield kernel
        finally:
            self._idle.put(kernel)

    def close(self) -> None:
        """Stop them all. None may be lent."""
        while not self._idle.empty():
            kernel = self._idle.get()
            if kernel.has_kernel:
                kernel.shutdown_kernel(now=True)
