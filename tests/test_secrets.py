import pandas as pd
import pytest

from analysis import DataError, load_runs, open_study, read_requests
from analysis.runs.export import as_csv
from analysis.secrets import masked, secrets_in

KEY = "FAKE-Key-123"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("http://ann:KEY@host/a", "http://MASKED@host/a"),
        ("https://KEY@host", "https://MASKED@host"),
        ("/a?size=5&api_key=KEY&page=2", "/a?size=5&api_key=MASKED&page=2"),
        ("/a?token=abc", "/a?token=MASKED"),
        ("/a?pin=1234", "/a?pin=MASKED"),
        ("/a;jsessionid=KEY?n=1", "/a;jsessionid=MASKED?n=1"),
        ("/a#access_token=KEY", "/a#access_token=MASKED"),
        ("GET,http://h/?sig=KEY,HTTP/1.1,,200", "GET,http://h/?sig=MASKED,HTTP/1.1,,200"),
        ("1,http://h/?key=KEY,200,OK", "1,http://h/?key=MASKED,200,OK"),
        (r'{"url":"/a?n=1\u0026key=KEY"}', r'{"url":"/a?n=1\u0026key=MASKED"}'),
        ('lb="/a?n=1&amp;key=KEY"', 'lb="/a?n=1&amp;key=MASKED"'),
        ("Authorization: Basic KEY\nHost: h", "Authorization: MASKED\nHost: h"),
        ('< set-cookie: a="KEY"; Path=/', "< set-cookie: MASKED"),
        ("wrk -H 'Cookie: a=KEY; b=KEY' {url}", "wrk -H 'Cookie: MASKED' {url}"),
        (r'"wrk -H \"X-Api-Key: KEY\" {url}"', r'"wrk -H \"X-Api-Key: MASKED\" {url}"'),
        ('{ Authorization = "Bearer KEY", A = "b" }', '{ Authorization = "MASKED", A = "b" }'),
        ("Cookie = '''a=KEY'''", "Cookie = '''MASKED'''"),
        ('Cookie = "a={env:A}; b=KEY"', 'Cookie = "MASKED"'),
        ('{"Set-Cookie":["a=KEY"],"n":1}', '{"Set-Cookie":["MASKED"],"n":1}'),
        ('{"name": "cookie",\n "value": "KEY"}', '{"name": "cookie",\n "value": "MASKED"}'),
        (r'"{\"password\": \"KEY\"}"', r'"{\"password\": \"MASKED\"}"'),
        ("API_KEY=KEY app --token KEY -v", "API_KEY=MASKED app --token MASKED -v"),
        ("curl -u ann:KEY -b id=KEY {url}", "curl -u MASKED -b id=MASKED {url}"),
        ("not 'http://ann:KEY'", "not 'http://MASKED'"),
        ("refused Bearer KEY", "refused Bearer MASKED"),
    ],
)
def test_a_secret_is_masked_and_the_rest_stays(text, expected):
    assert masked(text.replace("KEY", KEY).replace(f"API_{KEY}", "API_KEY")) == expected
    assert masked(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "http://h:80/a?size=5&q=shoes&sort=price_desc&w=640x480&v=1.10&file=a.png&ids=1,2,3",
        "/a?size={size}kb&key={env:KEY}",
        'headers = { Authorization = "Bearer {env:TOKEN}", Cookie = "a={env:A}; b={env:B}" }',
        'wrk -H "Authorization: Bearer $TOKEN" -c 10',
        "http://{env:USER}:{env:PASSWORD}@h/",
        "Running 10s test @ http://h/, mail ann@example.org",
        "cpu/event=0x3c,umask=0x00/ a=1;b=2",
        "scenarios.api.token: expected a list; no run has cookie=off.",
        "app --key=key.pem --tls-key {plan_dir}/tls -a 127.0.0.1:80",
        """{"certificate_key": "RSA (4096 bits)", "signature": "RSASSA-PSS"}""",
        "Is it faster? No (on /a?size=5), nor on /a?size=50.",
    ],
)
def test_what_holds_no_secret_stays(text):
    assert masked(text) == text
    assert not secrets_in(text)


@pytest.mark.parametrize("url", ["/a?x={}", "/a?{}", "https://h/hooks/{}/send"])
def test_what_may_be_a_secret_is_masked_but_kept_apart(url):
    values = ["a1B2c3D4e5F6g7H8i9J0k1L2", "z1B2c3D4e5F6g7H8i9J0k1L2"]
    first, second = (masked(url.format(value)) for value in values)
    assert "B2c3" not in first + second
    assert first != second
    assert masked(first) == first


def test_the_secrets_of_a_text_are_listed():
    assert secrets_in("/a?size=5&key=abc\nCookie: id=def") == {"abc", "id=def"}


def test_an_error_that_quotes_a_line_is_masked():
    assert str(DataError(f"'/a?key={KEY}' is no number")) == "'/a?key=MASKED' is no number"


def test_a_log_gives_its_names_and_its_excerpt_masked(tmp_path):
    cookie = "U2V0LUNvb2tpZTogaWQ9RkFLRS1LZXktMTIzDQoNCg=="
    lines = [
        f"{n}000000000,200,5000000,0,9,,,,{n},GET,http://h/?size={size}&key={KEY},{cookie}\n"
        for n, size in enumerate([5, 50], 1798210001)
    ]
    log = tmp_path / "vegeta.csv"
    log.write_text("".join(lines))
    names = read_requests(log)["name"].tolist()
    assert names == ["http://h/?size=5&key=MASKED", "http://h/?size=50&key=MASKED"]
    excerpt = repr(open_study(str(log)).raw_file("requests"))
    assert "size=50&key=MASKED,MASKED" in excerpt and KEY not in excerpt
    assert log.read_text() == "".join(lines)


def test_levels_of_a_table_are_masked_and_not_pooled():
    urls = [f"/a?key={KEY}", f"/a?key={KEY}4"]
    table = pd.DataFrame({"url": urls, "api_key": KEY, "token": ["signed", "opaque"]})
    runs = load_runs(table.assign(requests_per_s=[1, 2]))
    assert KEY.encode() not in as_csv(runs)
    assert runs["url"].nunique() == 2
    assert runs["token"].tolist() == ["signed", "opaque"]
