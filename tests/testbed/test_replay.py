"""Replaying a site from a HAR."""

import base64
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysis import DataError, load_runs

PLAN = """\
repetitions = 1
sites.shop.har = "shop.har"
[scenarios.page]
mode = "browser"
server = "nginx"
protocol = "h2"
site = "shop"
"""
ORIGINS = ["https://10.0.0.1:1", "https://10.0.0.2:1"]
PAGE = """<!doctype html><link rel="icon" href="data:,"><h1>Shop</h1>
<link rel="stylesheet" href="https://cdn.example/css2?family=A&amp;weight=4">
<script src="app.js?v=3"></script><script src="//cdn.example/shop/app.js"></script>
<script src="https://cdn.example/lib.js" integrity="sha256-AAAA"></script>"""


def entry(url, media_type, text, status=200, page="first", **content):
    content = {"mimeType": media_type, "text": text, "size": len(text), **content}
    request = {"method": "GET", "url": url}
    return {"pageref": page, "request": request, "response": {"status": status, "content": content}}


SHOP = [
    entry("http://shop.example/shop/", "", "", status=301),
    entry("https://shop.example/shop/", "text/html; charset=utf-8", PAGE),
    entry("https://cdn.example/css2?family=A&weight=4", "text/css", "h1{color:red}" * 200),
    entry("https://shop.example/shop/app.js?v=3", "application/javascript", "var a;" * 500),
    entry("https://cdn.example/shop/app.js", "text/javascript", "var b;" * 500),
    entry("https://cdn.example/lib.js", "text/javascript", "var c;" * 500),
    entry("https://shop.example/next", "text/html", "<p>Later", page="second"),
]


def save(folder, entries):
    (folder / "shop.har").write_text(json.dumps({"log": {"entries": entries}}), "utf-8-sig")


def test_each_reply_gets_a_file_and_its_links_follow_it(plan_from, tmp_path):
    save(tmp_path, SHOP)
    site = plan_from(PLAN).conditions[0].website
    assert [(each.name, each.host) for each in site.resources] == [
        ("shop/index.html", 0),
        ("replayed/file-1.css", 1),
        ("shop/app.js", 0),
        ("replayed/file-3.js", 1),
        ("lib.js", 1),
    ]
    site.write(tmp_path / "www", ORIGINS)
    page = (tmp_path / "www/shop/index.html").read_text()
    for name in ("replayed/file-1.css", "replayed/file-3.js", "lib.js"):
        assert f'"{ORIGINS[1]}/{name}"' in page
    assert "cdn.example" not in page and "integrity" not in page


@settings(max_examples=60, derandomize=True, suppress_health_check=list(HealthCheck), deadline=None)
@given(st.lists(st.text("ab./%?\\", max_size=8), max_size=6), st.binary(min_size=1, max_size=9))
def test_any_paths_stay_inside_the_folder_and_keep_their_bytes(tmp_path_factory, paths, body):
    from httpstudy.testbed.conditions.sites import Website

    folder = tmp_path_factory.mktemp("har")
    text = base64.b64encode(body).decode()
    files = [entry(f"https://a/{path}", "image/png", text, encoding="base64") for path in paths]
    save(folder, [entry("https://a/", "text/html", "<p>"), *files])
    site = Website.replayed(folder / "shop.har")
    site.write(folder / "www", ORIGINS[:1])
    written = [path for path in (folder / "www").rglob("*") if path.is_file()]
    assert len(written) == len(site.resources)
    assert all((folder / "www" / each.name).read_bytes() == body for each in site.resources[1:])
    assert {path.name for path in folder.iterdir()} == {"shop.har", "www"}


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([entry("https://a/", "text/html", "", size=90)], "lacks the content of /; save it with"),
        ([entry("https://a/", "text/html", "", status=304)], "record it with the cache off"),
        ([{"request": 3}], "is not a HAR"),
        ([entry(f"https://{n}/", "text/html", "<p>") for n in range(33)], "on 32 hosts"),
    ],
)
def test_a_har_that_cannot_be_replayed_is_refused(plan_from, tmp_path, entries, message):
    save(tmp_path, entries)
    with pytest.raises(DataError, match=message):
        plan_from(PLAN)


def test_proxygen_refuses_a_site_whose_files_it_would_make_up(plan_from):
    plan = PLAN.replace('sites.shop.har = "shop.har"\n', "").replace('"shop"', '"krah-app"')
    with pytest.raises(DataError, match=r"hq answers /6\.css with bytes of its own"):
        plan_from(plan.replace("nginx", "proxygen"))


@pytest.mark.acceptance
def test_a_browser_loads_the_replay_and_a_lighter_page_fails(bench, need, tmp_path):
    need("nginx", "links", "browser")
    save(tmp_path, SHOP)
    unlinked = entry("https://shop.example/lazy.js", "text/javascript", "var d;" * 5000)
    (tmp_path / "lazy.har").write_text(json.dumps({"log": {"entries": [*SHOP, unlinked]}}))
    plan = PLAN.replace('site = "shop"', 'site = ["shop", "lazy"]')
    bench.measure(f'sites.lazy.har = "lazy.har"\n{plan}', status=1)

    runs = load_runs(bench.study).set_index("site")
    shop = runs.loc["shop"]
    assert (shop.requests_ok, shop.requests_failed, shop.hosts_contacted) == (5, 0, 2)
    assert "of its recorded bytes, without lazy.js" in runs.loc["lazy", "failure"]
    assert not any(b"var a;" in content for content in bench.files().values())
