import pytest

HEADER = "connection,start_s,connected_s,first_byte_s,end_s,status,bytes,protocol,error\n"


class Raw:
    """Small files in each tool's format."""

    @staticmethod
    def pmap(*rss_kib):
        return "".join(f"total kB          {90000:>7} {rss:>7}    5248\n" for rss in rss_kib)

    @staticmethod
    def perf(task_clock_ms=1000):
        return (
            " Performance counter stats for process id '7':\n\n"
            f"          {task_clock_ms:.2f} msec task-clock     #    0.500 CPUs utilized\n\n"
            "       2.000000000 seconds time elapsed\n\n"
        )

    @staticmethod
    def client(requests=4, protocol="h2"):
        """Request n starts at n seconds, takes half a second and brings 1 MB."""
        rows = (f"{n},{n},{n}.1,{n}.2,{n}.5,200,1000000,{protocol},\n" for n in range(requests))
        return HEADER + "".join(rows)

    @staticmethod
    def idle(connections):
        return HEADER + "".join(f"{n},0.1,0.2,,5.0,,0,h2,\n" for n in range(connections))


@pytest.fixture
def raw():
    return Raw


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPSTUDY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def write(tmp_path):
    """Write files, given by name, into the study's folder, and return that."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "study" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "study"

    return write


@pytest.fixture
def study(write):
    """Two runs under load: a is h2, b is h3."""
    return write(
        {
            "runs.csv": "run,protocol,duration_s\na,HTTP/2,2\nb,3,2\n",
            "a/client.csv": Raw.client(),
            "a/perf.txt": Raw.perf(),
            "a/pmap.txt": Raw.pmap(1000, 1700, 1200),
            "b/client.csv": Raw.client(protocol="h3"),
            "b/pmap.txt": Raw.pmap(1000, 1100),
        }
    )
