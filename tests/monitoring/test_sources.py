"""Opening the sources that senders really offer. These tests need no server: they decode what the feed passes on."""

import io
import ssl
from contextlib import closing

import av
import pytest
import trustme
from benchmarks.cluster import free_addresses

from clipmatch.errors import InvalidInputError
from clipmatch.monitoring.feed import Feed
from tests import footage
from tests.monitoring.streams import await_listener, camera_behind_a_firewall, play, serving


@pytest.fixture(scope="module")
def frames():
    return footage.shot(1, 8, size=(96, 54))


@pytest.fixture
def first_leg(threads):
    """The frames of a source's first leg, and the notices until its end."""

    def read(source):
        told = []
        with closing(Feed(str(source), 0, told.append)) as feed:
            running = threads.submit(feed.run)
            leg = feed.next_leg() or running.result()
            with av.open(io.BytesIO(b"".join(leg.pieces()))) as container:
                return list(container.decode(video=0)), [each.text for each in told if hasattr(each, "text")]

    return read


@pytest.fixture
def authority(tmp_path, monkeypatch):
    trusted = trustme.CA()
    trusted.cert_pem.write_to_path(tmp_path / "authorities")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authorities"))
    return trusted


def certified(authority, name="127.0.0.1"):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(tls)
    return tls


def test_a_udp_stream_is_joined_long_before_its_next_keyframe(first_leg, frames, threads, tmp_path):
    path = footage.write(tmp_path / "sparse.mp4", frames, codec_options={"g": "150", "sc_threshold": "0", "bf": "0"})
    url = f"udp://{free_addresses(1)[0]}"
    threads.submit(lambda: [await_listener(url), play(path, f"{url}?pkt_size=1316", speed=10, skip=(0, 0.5))])
    seen, _ = first_leg(url)
    assert (seen[0].width, seen[0].key_frame) == (96, True)
    assert 30 < len(seen) <= 50


def test_a_camera_whose_udp_is_blocked_is_read_over_tcp(first_leg, frames, tmp_path):
    with camera_behind_a_firewall(footage.write(tmp_path / "camera.ts", frames).read_bytes()) as url:
        seen, _ = first_leg(url)
    assert len(seen) > 150


def test_one_rendition_is_downloaded_and_its_segments_need_no_extension(first_leg, frames, tmp_path):
    master, requests = "#EXTM3U\n", []
    for name, pictures in {"small": frames[:, ::3, ::3], "large": frames}.items():
        options = {"hls_time": "1", "hls_list_size": "0", "hls_segment_filename": str(tmp_path / f"{name}-%d")}
        footage.write(tmp_path / f"{name}.m3u8", pictures, container_options=options)
        master += f"#EXT-X-STREAM-INF:BANDWIDTH={pictures[0].size}\n{name}.m3u8\n"
    (tmp_path / "master.m3u8").write_text(master)
    with serving(tmp_path, requests=requests) as url:
        seen, _ = first_leg(f"{url}/master.m3u8")
    assert (len(seen), seen[0].width) == (200, 96)
    assert "/large-7" in requests
    assert "/small-7" not in requests


@pytest.mark.parametrize(
    ("name", "is_trusted"), [("127.0.0.1", True), ("127.0.0.1", False), ("other.example", True)], ids=str
)
def test_a_certificate_is_verified(first_leg, frames, tmp_path, authority, name, is_trusted):
    footage.write(tmp_path / "clip.ts", frames[:25])
    with serving(tmp_path, certified(authority if is_trusted else trustme.CA(), name)) as url:
        if is_trusted and name == "127.0.0.1":
            assert len(first_leg(f"{url}/clip.ts")[0]) == 25
        else:
            with pytest.raises(InvalidInputError, match="certificate"):
                first_leg(f"{url}/clip.ts")


@pytest.mark.parametrize("kind", ["plain", "encrypted", "byte ranges"])
def test_the_certificate_of_each_segment_is_verified_too(first_leg, frames, tmp_path, authority, kind):
    (tmp_path / "key").write_bytes(bytes(range(16)))
    (tmp_path / "keys").write_text(f"key\n{tmp_path / 'key'}\n")
    extras = {"encrypted": {"hls_key_info_file": str(tmp_path / "keys")}, "byte ranges": {"hls_flags": "single_file"}}
    options = {"hls_time": "1"} | extras.get(kind, {})
    playlist = tmp_path / "live.m3u8"
    play(footage.write(tmp_path / "clip.mp4", frames[:50]), str(playlist), kind="hls", options=options, speed=100)
    requests = []
    with serving(tmp_path, certified(authority)) as url, serving(tmp_path, certified(trustme.CA()), requests) as forged:
        assert len(first_leg(f"{url}/old/live.m3u8")[0]) == 50
        playlist.write_text(playlist.read_text().replace("\nlive", f"\n{forged}/live"))
        with pytest.raises(InvalidInputError, match="certificate"):
            first_leg(f"{url}/live.m3u8")
    assert requests == []


def test_a_picture_that_starts_long_after_the_sound_is_waited_for(first_leg, frames, tmp_path):
    whole = footage.write(tmp_path / "whole.ts", frames, sound=footage.tune(1, 8)).read_bytes()
    packets = [whole[start : start + 188] for start in range(0, len(whole), 188)]
    sound_alone = b"".join(packet for packet in packets if (packet[1] & 0x1F, packet[2]) != (1, 0))
    (tmp_path / "late.ts").write_bytes(sound_alone * 3 + whole)
    seen, _ = first_leg(tmp_path / "late.ts")
    assert len(seen) == 200


def test_sound_that_cannot_be_passed_on_is_left_out_and_named(first_leg, frames, tmp_path):
    seen, [notice] = first_leg(
        footage.write(tmp_path / "lossless.mov", frames[:25], sound=footage.tune(1, 1), sound_codec="alac")
    )
    assert len(seen) == 25
    assert "ALAC" in notice


def test_packets_that_cannot_be_passed_on_are_said_to_be_left_out(first_leg, frames, tmp_path):
    parts = [
        footage.write(tmp_path / f"{first}.ts", frames[:50], times=[first + n / 25 for n in range(50)]).read_bytes()
        for first in (1, 2.76)  # the second starts six frames before the first ends
    ]
    (tmp_path / "stutter.ts").write_bytes(b"".join(parts))
    _, notices = first_leg(tmp_path / "stutter.ts")
    assert notices == ["Some video packets are damaged or out of order, and are left out."]
