"""Reading sources, and network cameras to read them from."""

import base64
import contextlib
import re
import socket
import socketserver
import struct
import threading
import time


def drain(source):
    frames = []
    try:
        while True:
            frames += filter(None, [source.read()])
    except StopIteration:
        return frames
    finally:
        source.close()


@contextlib.contextmanager
def listening(talk, tls=None):
    """The port of a server that calls `talk(connection)` for each client. `tls` is its SSLContext."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                connection = tls.wrap_socket(self.request, server_side=True) if tls else self.request
                with connection:
                    talk(connection)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def requests(connection):
    """The text of each HTTP or RTSP request's head."""
    with connection.makefile("rb") as lines:
        while head := b"".join(iter(lambda: lines.readline().rstrip(b"\r\n") + b"\n", b"\n")):
            yield head.decode("latin-1")


def is_let_in(request, login):
    return login is None or f"Basic {base64.b64encode(login.encode()).decode()}\n" in request


def web_server(respond, login=None):
    """A `talk` that answers with `respond(path)`, which is the whole response or an iterable of its pieces."""

    def talk(connection):
        request = next(requests(connection), None)
        if request and not is_let_in(request, login):
            connection.sendall(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="a"\r\n\r\n')
        elif request:
            response = respond(request.split()[1])
            for piece in [response] if isinstance(response, bytes) else response:
                connection.sendall(piece)

    return talk


def file_response(content):
    return b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(content), content)


def rtsp_camera(pictures, login=None, udp_only=False):
    """A `talk` that plays `pictures()`: small H.264 pictures, each with its start codes, at the pace they come."""
    description = "v=0\r\ns=a\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:track\r\n"

    def talk(connection):
        port = None
        for request in requests(connection):
            status, header, body = "200 OK", "Session: 1", ""
            if not is_let_in(request, login):
                status, header = "401 Unauthorized", 'WWW-Authenticate: Basic realm="a"'
            elif request.startswith("DESCRIBE"):
                header, body = f"Content-Length: {len(description)}", description
            elif request.startswith("SETUP"):
                port = re.search(r"client_port=(\d+)", request)
                transport = f"RTP/AVP;unicast;{port[0]}" if port else "RTP/AVP" + "/TCP" * (not udp_only)
                header += f"\r\nTransport: {transport}" + ";interleaved=0-1" * (not port)
            number = re.search(r"CSeq: \d+", request)[0]
            connection.sendall(f"RTSP/1.0 {status}\r\n{number}\r\n{header}\r\n\r\n{body}".encode())
            if request.startswith("PLAY"):
                return _play(pictures(), connection, port and int(port[1]))

    return talk


def _play(pictures, connection, udp_port):
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        sequence, began = 0, time.monotonic()
        for picture in pictures:
            units = re.split(b"\0?\0\0\1", picture)[1:]
            for unit in units:
                sequence, ticks = sequence + 1, int((time.monotonic() - began) * 90000)
                packet = struct.pack(">BBHII", 0x80, 96 | 0x80 * (unit is units[-1]), sequence, ticks, 1) + unit
                if udp_port:
                    udp.sendto(packet, ("127.0.0.1", udp_port))
                else:
                    connection.sendall(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
