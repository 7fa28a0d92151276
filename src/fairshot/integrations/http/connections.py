"""Limits on a connection, which uvicorn's fast parser lacks: on a request's head, and on the time to send and read."""

import asyncio

from pydantic_core import to_json
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from fairshot.integrations import api

_PIECE = 2**14  # Bytes parsed between checks.
_MOST_PIPELINED = 128
_PAUSE = 0.002  # Seconds between reads of a request that has been refused.


class LimitedConnection(HttpToolsProtocol):
    """One timer runs while a request is arriving, and another while an answer is not being read."""

    _overhead = 0  # The request's bytes other than its body: its head, and any chunk sizes and trailers.
    _refused = False
    _arriving: asyncio.TimerHandle | None = None
    _unread: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_waiting()

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in filter(None, (self._arriving, self._unread)):
            timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest and not self._refused and not self.transport.is_closing():
            self._start_waiting()
            size = min(len(rest), _PIECE, api.LONGEST_HEAD - self._overhead)
            self._overhead += size
            super().data_received(rest[:size])
            rest = rest[size:]
            if self._overhead >= api.LONGEST_HEAD:
                self._refuse(431, f"A request's address and headers may have {api.LONGEST_HEAD:,} bytes at most.")
            elif len(self.pipeline) > _MOST_PIPELINED:
                self.transport.abort()
        answered_early = (
            self._arriving and self.cycle and self.cycle.scope is self.scope and self.cycle.response_complete
        )
        if (self._refused or answered_early) and not self.transport.is_closing():
            # Even dropping it as fast as it comes would keep the loop busy.
            self.flow.pause_reading()
            self.loop.call_later(_PAUSE, self._read_on)

    def _read_on(self) -> None:
        if not self.transport.is_closing():
            self.flow.resume_reading()

    def on_body(self, body: bytes) -> None:
        self._overhead -= len(body)
        super().on_body(body)

    def on_message_begin(self) -> None:
        self._start_waiting()
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._overhead = 0
        if self._arriving:
            self._arriving.cancel()
            self._arriving = None
        super().on_message_complete()

    def pause_writing(self) -> None:
        self._unread = self.loop.call_later(api.LONGEST_WAIT, self.transport.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self._unread:
            self._unread.cancel()
        super().resume_writing()

    def _start_waiting(self) -> None:
        self._arriving = self._arriving or self.loop.call_later(api.LONGEST_WAIT, self._give_up)

    def _give_up(self) -> None:
        if (
            self.scope and not self._refused and not self.transport.is_closing()
        ):  # A connection that never asked for anything gets no answer.
            self._refuse(408, f"A request must arrive within {api.LONGEST_WAIT:g} seconds.")
        self.transport.close()

    def _refuse(self, status: int, reason: str) -> None:
        """What the caller still sends is dropped unread, as closing on it would lose the answer too."""
        self._refused = True
        answered = self.cycle and self.cycle.scope is self.scope and self.cycle.response_started
        if self.cycle:
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        if not answered:
            body = to_json({"detail": reason})
            headers = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % len(body)
            self.transport.write(STATUS_LINE[status] + headers + body)
        if self.transport.can_write_eof():
            self.transport.write_eof()
        self.flow.resume_reading()
