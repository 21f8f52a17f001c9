import json
import os
import re
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest

from clipmatch.web import routes
from tests import footage


def fetch(url, body=None, **headers):
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc)) as connection:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", f"{parts.path}?{parts.query}", body, named)
        response = connection.getresponse()
        response.body = response.read()
    return response


def ask(site, **question):
    return fetch(f"{site.url}replies", json.dumps(question), Content_Type="application/json")


def upload(site, name, data):
    return json.loads(fetch(f"{site.url}uploads?{urlencode({'name': name})}", data).body)


def test_nothing_is_served_without_the_secret(site):
    root = f"http://{urlsplit(site.url).netloc}"
    assert b"monday.mp4" in fetch(f"{site.url}videos").body
    for path in ("/", "/videos", "/guess/videos", "/static/page.js", "/%C3%A9/"):
        assert fetch(root + path).status == 403


@pytest.mark.parametrize(
    "headers", [{"Host": "rebound.example"}, {"Sec_Fetch_Site": "cross-site"}, {"Sec_Fetch_Site": "same-site"}]
)
def test_another_site_is_refused_even_with_the_secret(site, headers):
    assert fetch(f"{site.url}videos", **headers).status == 403
    assert fetch(f"{site.url}uploads?name=a", b"a", **headers).status == 403


def test_the_address_given_to_the_browser_works_once(own):
    _, site = own
    assert site.url.endswith(fetch(site.one_time_url).headers["Location"])
    assert fetch(site.one_time_url).status == 403


def test_only_the_librarys_own_unchanged_files_are_played(own, media, tmp_path):
    library, site = own
    disguised, other = tmp_path / "clip.html", tmp_path / "other.txt"
    disguised.write_bytes(media.spot.read_bytes())
    other.write_text("private")
    library.add(disguised)
    library.add(media.spot, name=str(other))
    played = fetch(f"{site.url}media?{urlencode({'video': disguised})}", Range="bytes=4-7")
    assert (played.status, played.body, played.headers["Content-Type"]) == (206, b"ftyp", "application/octet-stream")
    for path in (other, media.monday):
        assert fetch(f"{site.url}media?{urlencode({'video': path})}").status == 404


def test_the_filter_ignores_case_and_takes_no_pattern(site):
    assert re.findall(rb"<span>(.*?)<", fetch(f"{site.url}videos?name=MONd").body) == [b"monday.mp4"]
    assert b"<button" not in fetch(f"{site.url}videos?name=m*y").body


@pytest.mark.parametrize("data", [b"", b"not a video"])
def test_a_bad_file_is_named_as_the_user_knows_it(site, data):
    response = ask(site, mode="search", clip=upload(site, "notes.mp4", data))
    assert response.status == 400
    assert json.loads(response.body)["message"].startswith("notes.mp4: ")


def test_the_command_prints_its_address_and_leaves_nothing_behind(server, tmp_path):
    command = [sys.executable, "-m", "clipmatch", "ui", "--no-browser", "--server", server.address]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment) as ui:
        try:
            url = ui.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            assert fetch(f"{url}uploads?name=a.mp4", b"a").status == 200
        finally:
            ui.send_signal(signal.SIGTERM)
        assert ui.communicate(timeout=60) == ("", "")
    assert not list(tmp_path.iterdir())


def test_a_port_in_use_is_a_clear_error(cli, server, site):
    done = cli("ui", "--no-browser", "--server", server.address, "--port", urlsplit(site.url).port)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Cannot listen" in done.stderr


@pytest.mark.parametrize("mode", ["search", "trace", "similar"])
def test_every_kind_of_query_is_drawn_and_saved_in_every_format(own, media, tmp_path, mode):
    library, site = own
    tune = footage.write(tmp_path / "tune.m4a", sound=footage.tune(1, 3))
    for path in (media.still, tune):
        library.add(path)
        assert fetch(f"{site.url}shots?video={path.name}").status == 200
    for path in (media.still, tune, media.montage):
        reply = ask(site, mode=mode, clip=upload(site, path.name, path.read_bytes()))
        assert path.name.encode() in reply.body
        assert reply.status == 200
        if path == media.still:
            assert reply.body.count(b"data:image/jpeg") == 2
        for link in re.findall(r'href="(.*?)"', reply.body.decode()):
            saved = fetch(site.url + link)
            assert (saved.status, path.stem.encode() in saved.body) == (200, True), link


def test_results_come_a_page_at_a_time(site, media, monkeypatch):
    monkeypatch.setattr(routes, "_ROWS_AT_ONCE", 1)
    first = ask(site, mode="search", clip=upload(site, "spot.mp4", media.spot.read_bytes())).body.decode()
    second = fetch(site.url + re.search('data-more="(.*?)"', first)[1]).body.decode()
    assert sorted(re.findall(r">(\w+\.mp4)</h3>", first + second)) == ["monday.mp4", "tuesday.mp4"]
    assert "data-more" not in second
