"""Real streams on loopback."""

import socket
import struct
import threading
import time
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from http.client import parse_headers
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import av

NULL_PACKET = b"G\x1f\xff\x10".ljust(188, b"\xff")


def play(path, url, *, kind="mpegts", options=None, speed=1.0, loops=1, stop=None, skip=(0, 0)):
    """Sends a file at its own pace, but for the seconds in `skip`. Returns the clock time at which it began."""
    stop = stop or threading.Event()
    with (
        # PyAV holds the GIL while it waits for a pipe's reader, so a reader in this process would never come.
        Path(url).open("wb", buffering=0) if Path(url).is_fifo() else nullcontext(url) as target,
        av.open(str(path)) as source,
        av.open(target, "w", kind, container_options=options or {}) as output,
    ):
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


def await_listener(url):
    """Returns once something has bound a UDP port. Until then, the system refuses each null packet."""
    address = urlsplit(url)
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((address.hostname, address.port))
        for _ in range(1200):
            with suppress(ConnectionRefusedError):
                probe.send(NULL_PACKET)
                time.sleep(0.05)
                probe.send(NULL_PACKET)
                return
    raise TimeoutError(url)


@contextmanager
def serving(folder, tls=None, requests=None):
    """A web server for a folder. It notes each path in `requests`, and redirects /old/live.m3u8 to /live.m3u8."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/old/live.m3u8":
                return super().do_GET()
            self.send_response(302)
            self.send_header("Location", "/live.m3u8")
            return self.end_headers()

        def log_message(self, *_):
            if requests is not None:
                requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.handle_error = lambda *_: None  # a client may hang up
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def camera_behind_a_firewall(transport_stream):
    """An RTSP server that agrees to UDP, over which nothing ever arrives. Over TCP, it sends the stream once."""

    class Handler(StreamRequestHandler):
        def handle(self):
            is_interleaved = False
            while request := self.rfile.readline().decode(errors="replace"):
                method, headers = request.split()[0], parse_headers(self.rfile)
                reply, body = f"RTSP/1.0 200 OK\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n", ""
                if method == "DESCRIBE":
                    body = "v=0\r\nc=IN IP4 127.0.0.1\r\nm=video 0 RTP/AVP 33\r\na=control:picture\r\n"
                if method == "SETUP":
                    is_interleaved = "TCP" in headers["Transport"]
                    reply += f"Transport: {headers['Transport']}\r\n"
                self.wfile.write(f"{reply}Content-Length: {len(body)}\r\n\r\n{body}".encode())
                if method == "PLAY" and is_interleaved:
                    for number, start in enumerate(range(0, len(transport_stream), 1316)):
                        packet = struct.pack(">BBHII", 0x80, 33, number, number, 1) + transport_stream[start:][:1316]
                        self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.handle_error = True, lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"rtsp://127.0.0.1:{server.server_address[1]}/camera"
        finally:
            server.shutdown()
