"""Real streams on loopback."""

import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av


def play(path, url, *, kind="mpegts", options=None, speed=1.0, loops=1, stop=None, skip=(0, 0)):
    """Sends a file at its own pace, but for the seconds in `skip`. Returns the clock time at which it began."""
    stop = stop or threading.Event()
    with av.open(str(path)) as source, av.open(url, "w", kind, container_options=options or {}) as output:
        streams = [*source.streams.video, *source.streams.audio]
        copies = {stream.index: output.add_stream_from_template(stream) for stream in streams}
        length, began = source.duration / av.time_base + 0.05, time.time()
        for loop in range(loops):
            source.seek(0)
            for packet in (packet for packet in source.demux(streams) if packet.size):
                shift = round(loop * length / packet.time_base)
                packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                due = float(packet.dts * packet.time_base)
                if stop.wait(max(0, began + due / speed - time.time())):
                    return began
                if not skip[0] <= due < skip[1] or skip[0] == skip[1]:
                    packet.stream = copies[packet.stream_index]
                    output.mux(packet)
    return began


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
