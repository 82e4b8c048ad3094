"""The resolver that the lab's /etc/resolv.conf names. It remembers every question."""
import ipaddress
import socket
import struct

from . import origin
from .server import Server

ADDRESS = "192.0.2.53"
TYPE_OF_VERSION = {4: 1, 6: 28}
TXT, SRV = 16, 33
NO_ERROR, NO_SUCH_NAME = 0x8180, 0x8183


class Resolver(Server):
    """A name that is not in `answers` leads to the origin, so that a leak would be seen there."""

    def __init__(self, address: str = ADDRESS, port: int = 53, has_tcp: bool = False) -> None:
        super().__init__()
        self.answers: dict[str, list[str]] = {}  # an empty list is NXDOMAIN
        self.records: dict[tuple[str, int], list[bytes]] = {}  # data, by name and type
        self.ttl = 300
        self.questions: list[tuple[str, int]] = []
        sock = socket.socket(type=socket.SOCK_DGRAM)
        sock.bind((address, port))
        self.watch(sock, self.answer)
        if has_tcp:
            self.watch(origin.listen(address, port), self.answer_tcp)
        self.start()

    @property
    def heard(self) -> list[str]:
        """The name in each question so far."""
        self.catch_up()
        return [name for name, _ in self.questions]

    def record(self, kind: int, data: bytes) -> bytes:
        return struct.pack("!HHHIH", 0xc00c, kind, 1, self.ttl, len(data)) + data

    def answer(self, sock: socket.socket) -> None:
        query, client = sock.recvfrom(4096)
        sock.sendto(self.reply(query), client)

    def answer_tcp(self, listener: socket.socket) -> None:
        """One query on each connection."""
        with listener.accept()[0] as sock, sock.makefile("rb") as reader:
            reply = self.reply(reader.read(int.from_bytes(reader.read(2), "big")))
            sock.sendall(len(reply).to_bytes(2, "big") + reply)

    def reply(self, query: bytes) -> bytes:
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1:at + 1 + length].decode("latin-1"))
            at += 1 + length
        name, kind = ".".join(labels).lower(), int.from_bytes(query[at + 1:at + 3], "big")
        self.questions.append((name, kind))

        addresses = [ipaddress.ip_address(a) for a in self.answers.get(name, [origin.ADDRESS])]
        data = self.records.get((name, kind),
                                [a.packed for a in addresses if TYPE_OF_VERSION[a.version] == kind])
        records = [self.record(kind, each) for each in data]
        glue = [self.record(1, socket.inet_aton(origin.ADDRESS))] if kind == SRV and data else []
        counts = struct.pack("!5H", NO_ERROR if addresses else NO_SUCH_NAME, 1, len(records), 0,
                             len(glue))
        return query[:2] + counts + query[12:at + 5] + b"".join(records + glue)
