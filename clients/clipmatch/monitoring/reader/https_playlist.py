"""Fetches the parts of an HLS playlist over HTTPS. FFmpeg would verify the certificate of the first request alone."""

import io
import re
from collections.abc import Mapping
from http import HTTPStatus
from http.client import HTTPException
from typing import IO
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, Request, build_opener

import av

_PLAYLIST = b"#EXTM3U"
_ADDRESS = re.compile(r'^[^#\s].*?(?=\s*$)|(?<=URI=")[^"]+', re.MULTILINE)


class VerifiedFetcher:
    """PyAV's `io_open`."""

    def __init__(self, tls_options: Mapping[str, str]) -> None:
        self._tls_options = dict(tls_options)
        self._opener = build_opener(HTTPCookieProcessor())

    def __call__(self, url: str, flags: int, options: dict[str, str]) -> IO[bytes]:
        if url.startswith(("crypto+https://", "crypto+http://")):
            return self._decrypted(url, options)
        if not url.startswith(("https://", "http://")):
            raise OSError(f"the playlist names {url}, which is not on the web")
        headers = {"User-Agent": "clipmatch"}
        if "end_offset" in options:
            headers["Range"] = f"bytes={options['offset']}-{int(options['end_offset']) - 1}"
        try:
            with self._opener.open(Request(url, headers=headers)) as response:
                data = response.read()
        except (OSError, HTTPException) as error:
            raise OSError(str(getattr(error, "reason", error))) from None
        if "Range" in headers and response.status != HTTPStatus.PARTIAL_CONTENT:
            data = data[int(options["offset"]) : int(options["end_offset"])]
        if data.startswith(_PLAYLIST):  # FFmpeg cannot know where a redirect led
            data = _ADDRESS.sub(
                lambda address: urljoin(response.url, address[0]), data.decode(errors="replace")
            ).encode()
        return io.BytesIO(data)

    def _decrypted(self, url: str, options: dict[str, str]) -> IO[bytes]:
        try:
            with av.open(url, "r", "data", container_options=options | self._tls_options) as segment:
                return io.BytesIO(b"".join(map(bytes, segment.demux())))
        except av.FFmpegError as error:
            raise OSError(
                f"an encrypted segment failed ({error.strerror}); check its address and certificate"
            ) from None
