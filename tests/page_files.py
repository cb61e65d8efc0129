"""Simulated files of page loads, in the layouts of browsers, Browsertime and curl."""

import datetime
import json

ZERO = datetime.datetime(2025, 10, 9, 8, tzinfo=datetime.UTC)


def entry(url, start_ms, time_ms, page="p0", status=200, protocol="h2", **timings):
    return {
        "pageref": page,
        "startedDateTime": (ZERO + datetime.timedelta(milliseconds=start_ms)).isoformat(),
        "time": time_ms,
        "request": {"method": "GET", "url": url},
        "response": {"status": status, "httpVersion": protocol, "bodySize": 1000},
        "timings": timings or {"blocked": 0, "send": 0, "wait": time_ms, "receive": 0},
    }


def har(entries, on_load_ms=(500,), creator="WebInspector"):
    pages = [{"id": f"p{n}", "pageTimings": {"onLoad": ms}} for n, ms in enumerate(on_load_ms)]
    return json.dumps({"log": {"creator": {"name": creator}, "pages": pages, "entries": entries}})


def har_of_loads(seconds, protocol="h2"):
    """A page each, whose own host ends after `seconds`, and an advertiser's a second later."""
    entries = []
    for n, ms in enumerate(1e3 * float(s) for s in seconds):
        at, page = 60_000 * n, f"p{n}"
        entries += [
            entry("https://www.shop.example/", at, ms / 4, page, protocol=protocol),
            entry("https://cdn.shop.example/a.js", at + ms / 2, ms / 2, page, protocol=protocol),
            entry("https://ads.example/b.js", at + ms, 1000, page, protocol=protocol),
        ]
    return har(entries, [1e3 * s + 1000 for s in seconds])


def browsertime(seconds, protocol="h2"):
    scripts = [
        {
            "pageinfo": {"nextHopProtocol": protocol},
            "timings": {
                "pageTimings": {"pageLoadTime": 1e3 * s},
                "paintTiming": {"first-contentful-paint": 250 * s},
                "largestContentfulPaint": {"renderTime": 0, "loadTime": 750 * s},
            },
        }
        for s in seconds
    ]
    visual = [{"SpeedIndex": 500 * s, "FirstVisualChange": 250 * s} for s in seconds]
    info = {"browsertime": {"version": "24.0.0"}}
    return json.dumps([{"info": info, "browserScripts": scripts, "visualMetrics": visual}])


def curl(seconds, protocol="h2", url="https://shop.example/f"):
    shares = {
        "namelookup": 0.1,
        "connect": 0.3,
        "appconnect": 0.6,
        "starttransfer": 0.75,
        "total": 1,
    }
    fixed = {"url": url, "http_code": 200, "exitcode": 0, "http_version": protocol[1:]}
    return "".join(
        json.dumps(fixed | {f"time_{name}": s * share for name, share in shares.items()}) + "\n"
        for s in seconds
    )
