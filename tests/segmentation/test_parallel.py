"""However many cores decode a file, its fingerprint is the same, to the byte."""

import av
import pytest

from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.segmentation.decode.idr_points import IdrPoints
from clipmatch_services.segmentation.fingerprint import fingerprint_file
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.workers.spool import open_file
from tests import footage

X264 = {"sc_threshold": "0", "g": "30"}
X265 = "log-level=none:keyint=30:scenecut=0:pools=none:frame-threads=1"


def parts(path, cores):
    with open_file(path) as file:
        return list(fingerprint_file(file, SegmentOptions(), LIMITS, cores))


def fresh_starts(path):
    with av.open(path) as container:
        starts = IdrPoints(container.streams.video[0].codec_context)
        return sum(starts.is_idr_point(packet) for packet in container.demux(video=0))


@pytest.mark.parametrize(
    ("name", "codec", "options", "starts"),
    [
        ("closed.mp4", "libx264", X264, 4),
        ("closed.ts", "libx264", X264, 4),
        ("closed.avi", "libx264", X264, 4),
        ("full-range.mkv", "libx264", X264 | {"color_range": "pc"}, 4),
        ("open.mp4", "libx264", X264 | {"x264-params": "open-gop=1"}, 1),
        ("rolling.ts", "libx264", X264 | {"intra-refresh": "1"}, 1),
        ("closed.mov", "libx265", {"preset": "ultrafast", "x265-params": f"{X265}:open-gop=0"}, 4),
        ("open.mkv", "libx265", {"preset": "ultrafast", "x265-params": X265}, 1),
        ("vp9.webm", "libvpx-vp9", {"g": "30", "keyint_min": "30", "deadline": "realtime", "cpu-used": "8"}, 4),
        ("mpeg2.mpg", "mpeg2video", {"bf": "2"}, 0),
    ],
)
def test_cores_change_nothing(frames, tmp_path, name, codec, options, starts):
    sound = footage.tune(1, 4.4) if name.endswith(("mp4", "ts")) else None
    path = footage.write(tmp_path / name, frames[:110, :96, :160], codec=codec, codec_options=options, sound=sound)
    assert fresh_starts(path) == starts
    alone = parts(path, cores=1)
    assert alone[-1].summary.frames == 110
    assert parts(path, cores=3) == alone


def test_a_stream_that_has_outgrown_its_header_is_not_entered_afresh(frames, tmp_path):
    """Joining files without encoding them again leaves the second one's parameters in one packet alone."""
    first = footage.write(tmp_path / "first.mp4", frames[:60], codec_options=X264 | {"bf": "0"})
    second = footage.write(tmp_path / "second.mp4", frames[60:, :96], codec_options=X264 | {"bf": "0"})
    with av.open(first) as old, av.open(second) as new, av.open(tmp_path / "joined.mp4", "w") as joined:
        stream = joined.add_stream_from_template(old.streams.video[0])
        packets = [packet for source in (old, new) for packet in source.demux() if packet.size]
        record = new.streams.video[0].codec_context.extradata
        split = 8 + int.from_bytes(record[6:8])
        units = record[8:split], record[split + 3 :][: int.from_bytes(record[split + 1 : split + 3])]
        change = av.Packet(b"".join(len(unit).to_bytes(4) + unit for unit in units) + bytes(packets[60]))
        change.is_keyframe, change.duration, change.time_base = True, packets[60].duration, packets[60].time_base
        packets[60] = change
        for number, packet in enumerate(packets):
            packet.stream, packet.pts, packet.dts = stream, number * packet.duration, number * packet.duration
            joined.mux(packet)
    assert fresh_starts(tmp_path / "joined.mp4") == 3
    assert parts(tmp_path / "joined.mp4", cores=2) == parts(tmp_path / "joined.mp4", cores=1)
