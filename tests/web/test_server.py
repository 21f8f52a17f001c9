import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import av
import pytest

from clipmatch._client.results import Results
from clipmatch.duplicates.ignore_list import judged_pairs
from clipmatch.web.views import results
from tests import footage


def fetch(url, body=None, **headers):
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc)) as connection:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", f"{parts.path}?{parts.query}", body, named)
        response = connection.getresponse()
        response.body = response.read()
    return response


def ask(site, mode, **parameters):
    return fetch(f"{site.url}views/{mode}?{urlencode(parameters)}")


def upload(site, name, data):
    drop = secrets.token_hex(4)
    fetch(f"{site.url}drops/{drop}?{urlencode({'name': name})}", data)
    return {"drop": drop}


def post(site, path, **form):
    return fetch(site.url + path, urlencode(form), Content_Type="application/x-www-form-urlencoded")


def whole_grid(site, name=""):
    while b"Counting" in (grid := fetch(f"{site.url}grid?name={name}").body):
        time.sleep(0.05)
    return grid


def test_nothing_is_served_without_the_secret(site):
    root = f"http://{urlsplit(site.url).netloc}"
    assert b"monday.mp4" in whole_grid(site)
    for path in ("/", "/grid", "/guess/grid", "/static/page.js", "/%C3%A9/"):
        assert fetch(root + path).status == 403


@pytest.mark.parametrize(
    "headers", [{"Host": "rebound.example"}, {"Sec_Fetch_Site": "cross-site"}, {"Sec_Fetch_Site": "same-site"}]
)
def test_another_site_is_refused_even_with_the_secret(site, headers):
    assert fetch(f"{site.url}grid", **headers).status == 403
    assert fetch(f"{site.url}drops/a?name=a", b"a", **headers).status == 403


def test_the_address_given_to_the_browser_works_once(own):
    _, site = own
    assert site.url.endswith(fetch(site.one_time_url).headers["Location"])
    assert fetch(site.one_time_url).status == 403


def test_only_the_librarys_own_unchanged_files_are_played(own, media, tmp_path):
    library, site = own
    disguised, changed, other = (tmp_path / name for name in ("clip.html", "changed.mp4", "other.txt"))
    for path in (disguised, changed):
        path.write_bytes(media.spot.read_bytes())
        library.add(path)
    changed.write_bytes(media.monday.read_bytes())
    other.write_text("private")
    library.add(media.spot.read_bytes(), name=str(other))
    played = fetch(f"{site.url}preview?{urlencode({'video': disguised, 'start': 1, 'end': 1.1})}")
    assert (played.body[4:8], played.headers["Frame-Times"]) == (b"ftyp", "1.0,1.04,1.08")
    assert (
        fetch(f"{site.url}image?{urlencode({'video': disguised})}").headers["Content-Type"]
        == "application/octet-stream"
    )
    for path in (other, changed, media.monday):
        for route in ("preview", "image", "clip"):
            assert fetch(f"{site.url}{route}?{urlencode({'video': path, 'start': 0, 'end': 1})}").status == 404


def test_the_filter_ignores_case_and_takes_no_pattern(site):
    assert re.findall(rb'"named">(.*?)</b>', whole_grid(site, "MONd")) == [b"monday.mp4"]
    assert b"<li" not in whole_grid(site, "m*y")


@pytest.mark.parametrize("data", [b"", b"not a video"])
def test_a_bad_file_is_named_as_the_user_knows_it(site, data):
    response = ask(site, "search", **upload(site, "notes.mp4", data))
    assert response.status == 400
    assert json.loads(response.body)["message"].startswith("notes.mp4: ")


def test_the_command_prints_its_address_and_leaves_nothing_behind(server, tmp_path):
    command = [sys.executable, "-m", "clipmatch", "ui", "--no-browser", "--server", server.address]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment) as ui:
        try:
            url = ui.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            assert fetch(f"{url}drops/a?name=a.mp4", b"a").status == 200
        finally:
            ui.send_signal(signal.SIGTERM)
        assert ui.communicate(timeout=60) == ("", "")
    assert not list(tmp_path.iterdir())


def test_a_port_in_use_is_a_clear_error(cli, server, site):
    done = cli("ui", "--no-browser", "--server", server.address, "--port", urlsplit(site.url).port)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Cannot listen" in done.stderr


@pytest.mark.parametrize("mode", ["search", "trace", "similar", "airings"])
@pytest.mark.slow
def test_every_kind_of_query_is_drawn_and_saved_in_every_format(own, media, tmp_path, mode):
    library, site = own
    tune = footage.write(tmp_path / "tune.m4a", sound=footage.tune(1, 3))
    for path in (media.still, tune):
        library.add(path)
        assert ask(site, "video", video=path).status == 200
    for path in (media.still, tune, media.montage):
        clip = upload(site, path.name, path.read_bytes())
        reply = ask(site, mode, **clip)
        assert (reply.status, path.name.encode() in reply.body) == (200, True)
        if path == media.still and mode != "airings":
            assert reply.body.count(b"data:image/jpeg") == 2  # the query and its own file
        links = re.findall(r'data-save="(exports.*?)"', reply.body.decode())
        for link in links if b'class="row' in reply.body.replace(b'"rows"', b"") else links[1:2]:
            saved = fetch(f"{site.url}{link}?{urlencode(clip)}")
            assert (saved.status, path.stem.encode() in saved.body) == (200, True), link


def test_results_come_a_page_at_a_time(site, media, monkeypatch):
    monkeypatch.setattr(results, "_ROWS_AT_ONCE", 1)
    clip = upload(site, "spot.mp4", media.spot.read_bytes())
    first = ask(site, "search", **clip).body.decode()
    more = re.search('data-more="(.*?)"', first)[1]
    second = fetch(f"{site.url}{more}?{urlencode(clip)}").body.decode()
    assert sorted(re.findall(r">(\w+\.mp4)</h3>", first + second)) == ["monday.mp4", "tuesday.mp4"]
    assert "data-more" not in second


def test_an_incomplete_answer_says_so_on_the_page_and_in_its_report(site, monkeypatch):
    def incomplete(results):
        return replace(whole.fget(results), incomplete=("A candidate was given up.",))

    whole = Results.report
    monkeypatch.setattr(Results, "report", property(incomplete))
    question = urlencode({"video": next(iter(re.findall(r'title="(.*?)"', whole_grid(site).decode()))), "visit": "new"})
    for path in ("views/search", "exports/search.html"):
        assert b"Incomplete: A candidate was given up." in fetch(f"{site.url}{path}?{question}").body


def test_a_line_of_the_subtitles_inside_a_file_is_quoted(own, tmp_path):
    library, site = own
    (tmp_path / "words.srt").write_text("1\n00:00:01,000 --> 00:00:01,800\nGood <b>evening</b>, Oslo!\n")
    with (
        av.open(footage.write(tmp_path / "picture.mkv", footage.shot(1))) as picture,
        av.open(tmp_path / "words.srt") as words,
        av.open(tmp_path / "film.mkv", "w") as film,
    ):
        streams = [film.add_stream_from_template(source.streams[0]) for source in (picture, words)]
        for source, stream in zip((picture, words), streams, strict=True):
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = stream
                film.mux(packet)
    library.add(tmp_path / "film.mkv")
    assert b"<blockquote>Good evening, Oslo!</blockquote>" in ask(site, "find", text="oslo").body


def test_the_list_to_discard_never_holds_a_last_copy_and_decisions_are_not_lost(own, media, tmp_path, monkeypatch):
    library, site = own
    kept, extra = (Path(shutil.copy(media.still, tmp_path / name)) for name in ("kept.png", "extra.png"))
    for path in (kept, extra):
        library.add(path)
    library.add(kept, name="another name")
    post(site, "review")
    while site.review.job.is_running:
        time.sleep(0.05)
    twice_named = [name for name in site.review.groups[0].videos if name != str(extra)]
    assert b"the very file" in post(site, "review/1", discard=twice_named[0]).body
    assert post(site, "review/1", discard=extra).status == 200
    monkeypatch.chdir(tmp_path)
    folder = site.review.rescue()
    assert (folder / "discard.txt").read_text() == f"{extra}\n"
    assert library.duplicates(ignore=judged_pairs(folder / "judged-pairs.jsonl")) == []
    assert site.review.rescue() is None
    kept.write_bytes(b"overwritten since")
    refused = fetch(f"{site.url}review/files/discard.txt")
    assert (refused.status, b"could lose its last copy" in refused.body) == (400, True)
