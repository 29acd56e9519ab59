"""aiortc's SCTP association, driven with no task in between, and with fewer packets.

aiortc spends a task on each message and a packet on each chunk, acknowledgements included. Its
coroutines wait for nothing but the socket, so here they are run to their end on the spot, and
their chunks are bundled. Congestion control, resending and reassembly all stay aiortc's.
"""

import contextlib
import struct
from collections.abc import Callable, Coroutine
from typing import Any

from aiortc import RTCDataChannel, RTCPeerConnection
from aiortc import rtcsctptransport as sctp
from google_crc32c import value as crc32c
from OpenSSL import SSL

from worldroom.webrtc.timers import LazyTimer

ACK_DELAY_S = 0.1
"""How long an acknowledgement waits for data to go with. RFC 9260, 6.2, allows 0.2 s, and asks
for one on every second packet, and at once while anything is missing."""
_FIRST_TIMEOUT_S = 1.0
"""RFC 9260's. With aiortc's 3 s, two lost packets at the start would pass for a dead link."""
_LONGEST_GUESS_S = 4.0
_PORTS_AND_TAG = struct.Struct("!HHL")
_NO_CHECKSUM = bytes(4)
_FIRST_CHUNK = sctp.SCTP_COMMON_HEADER_LENGTH
_MAX_CHUNK_BYTES = sctp.SCTP_MAX_PACKET_LENGTH - _FIRST_CHUNK
_MAX_RECORD_BYTES = 1500
_DATA, _SACK = sctp.DataChunk.type, sctp.SackChunk.type
_BUNDLED = frozenset({_DATA, _SACK, sctp.ForwardTsnChunk.type})
_PLAIN_SACK = struct.Struct("!4sLL4x")
_PLAIN_SACK_START = struct.pack("!BBH", _SACK, 0, _PLAIN_SACK.size)
"""With no gaps and no duplicates."""
_DATA_HEADER = struct.Struct("!BBHLHHL")
_WHOLE = sctp.SCTP_DATA_FIRST_FRAG | sctp.SCTP_DATA_LAST_FRAG
_ESTABLISHED = sctp.RTCSctpTransport.State.ESTABLISHED


def is_overfilled(transport: Any) -> bool:
    """aiortc reassembles a message of any length. This says that one has passed 1 MiB."""
    return bool(transport._advertised_rwnd < 0)


class Association:
    def __init__(
        self,
        connection: RTCPeerConnection,
        send: Callable[[bytes], object],
        on_message: dict[int, Callable[[bytes], None]],
    ) -> None:
        """`send` takes a datagram. `on_message` is by channel ID; messages that needed reassembly
        come by the channel's own event instead. Until `take_over`, aiortc works alone."""
        assert connection.sctp is not None
        self._sctp: Any = connection.sctp
        self._dtls: Any = connection.sctp.transport
        self._sctp._rto = _FIRST_TIMEOUT_S
        self._send = send
        self._on_message = on_message
        self._our_start = self._their_start = b""
        self._bundle = b""
        self._is_running = False
        """Inside one of aiortc's coroutines, which must not be entered twice."""
        self._unacknowledged = 0
        self._had_gap = False
        self._overhead: int | None = None
        """How much longer a datagram is than the one packet in it."""
        self._ack_timer = LazyTimer(self._send_bundle)
        self._resend_timer = LazyTimer(self._resend)

    def take_over(self) -> None:
        """Call once it is established."""
        it = self._sctp
        ports = it._local_port, it._remote_port
        self._our_start = _PORTS_AND_TAG.pack(*ports, it._remote_verification_tag)
        self._their_start = _PORTS_AND_TAG.pack(*reversed(ports), it._local_verification_tag)
        self._send_alone, it._send_chunk = it._send_chunk, self._send_chunk
        self._send_full_sack, it._send_sack = it._send_sack, self._acknowledge
        it._t3_start = it._t3_restart = self._start_resend_timer
        it._t3_cancel = self._stop_resend_timer

    @property
    def backed_up(self) -> bool:
        """A message sent now would wait."""
        it = self._sctp
        return bool(it._flight_size >= it._cwnd or it._outbound_queue or it._data_channel_queue)

    @property
    def is_overfilled(self) -> bool:
        return is_overfilled(self._sctp)

    @property
    def has_unacknowledged_data(self) -> bool:
        it = self._sctp
        return bool(it._data_channel_queue or it._outbound_queue or it._sent_queue)

    # Sending

    def queue(self, channel: RTCDataChannel, data: bytes) -> bool:
        """Follow it with `flush`. False if the far end takes no message of that size."""
        it = self._sctp
        if 0 < it._remote_max_message_size < len(data):
            return False
        kind, data = (sctp.WEBRTC_BINARY, data) if data else (sctp.WEBRTC_BINARY_EMPTY, b"\0")
        if self._is_running or it._outbound_queue or it._data_channel_queue:
            channel._addBufferedAmount(len(data))
            it._data_channel_queue.append((channel, kind, data))
        else:
            resends, ordered = channel.maxRetransmits, channel.ordered
            self._run(it._send(channel.id, kind, data, None, resends, ordered))
        return True

    def flush(self) -> None:
        if self._is_running:
            return
        if self._sctp._data_channel_queue:
            self._run(self._sctp._data_channel_flush())
        if self._bundle or self._unacknowledged > 1:
            self._send_bundle()

    async def _send_chunk(self, chunk: sctp.Chunk, verification_tag: int | None = None) -> None:
        if not self._is_running or chunk.type not in _BUNDLED:
            await self._send_alone(chunk, verification_tag)
            return
        data = bytes(chunk)
        # Control chunks must come before data chunks.
        if self._bundle and (chunk.type != _DATA or len(self._bundle + data) > _MAX_CHUNK_BYTES):
            self._send_bundle()
        self._bundle += data

    def _send_bundle(self) -> None:
        it, chunks, self._bundle = self._sctp, self._bundle, b""
        if self._unacknowledged:
            self._unacknowledged = 0
            self._ack_timer.cancel()
            room = max(it._advertised_rwnd, 0)
            sack = _PLAIN_SACK.pack(_PLAIN_SACK_START, it._last_received_tsn, room)
            if len(chunks) + len(sack) > _MAX_CHUNK_BYTES:
                self._send_packet(sack)
            else:
                chunks = sack + chunks
        if chunks:
            self._send_packet(chunks)

    def _send_packet(self, chunks: bytes) -> None:
        checksum = crc32c(self._our_start + _NO_CHECKSUM + chunks).to_bytes(4, "little")
        ssl = self._dtls._ssl
        try:
            ssl.send(self._our_start + checksum + chunks)
            self._send(ssl.bio_read(_MAX_RECORD_BYTES))
        except SSL.Error:  # it has been shut down, which aiortc reports
            pass

    def _start_resend_timer(self) -> None:
        self._sctp._t3_handle = self._resend_timer
        self._resend_timer.start(self._sctp._rto)

    def _resend(self) -> None:
        """What was resent tells nothing of the round trip, so a first guess that is too short
        would stay. aiortc never backs off by itself."""
        if (it := self._sctp)._srtt is None:
            it._rto = min(2 * it._rto, _LONGEST_GUESS_S)
        it._t3_expired()

    def _stop_resend_timer(self) -> None:
        self._sctp._t3_handle = None
        self._resend_timer.cancel()

    # Receiving

    def receive(self, record: bytes) -> bool:
        """False leaves it to aiortc: handshakes, alerts, and whatever does not decrypt."""
        if not self._our_start or self._sctp._association_state is not _ESTABLISHED:
            return False
        ssl = self._dtls._ssl
        ssl.bio_write(record)
        try:
            packet = ssl.recv(_MAX_RECORD_BYTES)
        except SSL.Error:
            return False
        self._take(packet)
        if (overhead := len(record) - len(packet)) != self._overhead:
            # It held several records, or OpenSSL kept one from the handshake. Left there, that
            # would make each later packet come out only when the next goes in.
            self._overhead = overhead
            with contextlib.suppress(SSL.Error):
                while packet := ssl.recv(_MAX_RECORD_BYTES):
                    self._overhead = None
                    self._take(packet)
        self.flush()
        return True

    def _take(self, packet: bytes) -> None:
        if not (packet.startswith(self._their_start) and self._take_usual(packet)):
            self._run(self._sctp._handle_data(packet))

    def _take_usual(self, packet: bytes) -> bool:
        """Nearly every packet is a plain acknowledgement, the next message whole, or both. DTLS
        has vouched for its bytes, so the checksum is not looked at."""
        it = self._sctp
        has_sack = packet.startswith(_PLAIN_SACK_START, _FIRST_CHUNK)
        start = _FIRST_CHUNK + has_sack * _PLAIN_SACK.size
        deliver = None
        if len(packet) != start:
            if len(packet) < start + _DATA_HEADER.size or it._sack_misordered or self._had_gap:
                return False
            kind, flags, size, tsn, channel, turn, content = _DATA_HEADER.unpack_from(packet, start)
            stream, deliver = it._inbound_streams.get(channel), self._on_message.get(channel)
            ordered = not flags & sctp.SCTP_DATA_UNORDERED
            if (
                (kind, flags & _WHOLE, content) != (_DATA, _WHOLE, sctp.WEBRTC_BINARY)
                or not 0 <= len(packet) - start - size < 4
                or tsn != (it._last_received_tsn + 1) % 2**32
                or not (stream and deliver)
                or stream.reassembly
                or (ordered and turn != stream.sequence_number)
                or it._reconfig_deferred
            ):
                return False
            it._last_received_tsn = tsn
            stream.sequence_number = (stream.sequence_number + ordered) % 2**16
            self._owe_acknowledgement()
        if has_sack:
            self._run(it._receive_sack_chunk(sctp.SackChunk(0, packet[_FIRST_CHUNK + 4 : start])))
        if deliver is not None:
            deliver(packet[start + _DATA_HEADER.size : start + size])
        return True

    async def _acknowledge(self) -> None:
        """aiortc calls this after each packet that brought data."""
        it = self._sctp
        has_gap = bool(it._sack_misordered or it._sack_duplicates)
        if has_gap or self._had_gap or not self._is_running:
            self._had_gap, self._unacknowledged = has_gap, 0
            await self._send_full_sack()
        else:
            it._sack_needed = False
            self._owe_acknowledgement()

    def _owe_acknowledgement(self) -> None:
        self._unacknowledged += 1
        if self._unacknowledged == 1:
            self._ack_timer.start(ACK_DELAY_S)

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        self._is_running = True
        try:
            work.send(None)
        except (StopIteration, ConnectionError):  # aiortc reports a closed transport by itself
            return
        finally:
            self._is_running = False
        work.close()
        raise RuntimeError("aiortc waited for something other than its socket")
