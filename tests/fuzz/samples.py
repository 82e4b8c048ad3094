"""Seeds that no test spells out, because they are binary or are put together at run time."""
import base64
import contextlib
import gzip
import random
import ssl
import struct
import zlib
from collections.abc import Callable


def client_hello(name: str | None, version: ssl.TLSVersion) -> bytes:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.maximum_version = version
    sent = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


def client_hellos() -> list[bytes]:
    return [client_hello(name, version) for name in ("api.example.test", None)
            for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3)]


def query(name: bytes, kind: int, edns: bool) -> bytes:
    labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
    return (struct.pack("!6H", 1, 0x100, 1, 0, 0, edns) + labels + struct.pack("!x2H", kind, 1)
            + struct.pack("!x2H6x", 41, 1232) * edns)


def queries() -> list[bytes]:
    names = b"a.test db.test a.svc.test.test localhost b.c d.e f.g h.i d.j d.k".split()
    return [b"||".join(query(name, kind, edns) for name in names[:count])
            for count in (1, len(names)) for kind in (1, 28) for edns in (False, True)]


def names() -> list[bytes]:
    return [b"keymoat1~policy~client~2000000000~" + b"0" * 16 + b"~" + b"a" * 64,
            b"keymoat2~policy~YUBi~2000000000~" + b"0" * 16 + b"~1~YT1iCg~" + b"A" * 43,
            b"/a/*/**/c* /a/b/c/cd"]


def openings() -> list[bytes]:
    binary = b"\r\n\r\n\0\r\nQUIT\n"
    headers = [b"", b"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n", b"PROXY TCP6 ::1 ::2 1 2\r\n",
               b"PROXY UNKNOWN\r\n", binary + b"\x20\0\0\0",
               binary + b"\x21\x11\0\x0c" + bytes(12), binary + b"\x21\x21\0\x28" + bytes(40)]
    return [header + b"\5\2\0\2\1\1x\5token\5\1\0" + host + b"\1\xbb" for header in headers
            for host in (b"\1" + bytes(4), b"\3\6a.test", b"\4" + bytes(16))]


def store_replies() -> list[bytes]:
    """To a poll, and then to a bill and to its refund."""
    head = b"=7 1 0 1\n"
    poll = head + b"3 0\n4102444800 0123456789abcdef\n4102444800 web~s1\n|"
    return [poll + head + b"paid 9 1000\n5 10\n|" + head + b"5 1\n", poll + head + b"over 0 60\n",
            poll + b"=8 1 1 1\n|-NOSCRIPT No matching script\r\n|*2\r\n:1\r\n$-1\r\n"]


def jwts() -> list[bytes]:
    claims = (b'{"iss":"issuer","aud":["keymoat"],"exp":2000000000.5,"iat":1,"sub":"a b",'
              b'"a":{"b":"web"}}')
    keys = [b'"RSA","alg":"RS256","e":"AQAB","n":"' + b"_" * 344,
            b'"OKP","crv":"Ed25519","use":"sig","x":"WG' + b"Zm" * 20 + b"Y",
            b'"EC","crv":"P-256","x":"axfR8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpY",'
            b'"y":"T-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU']
    return [*(b'{"alg":"%s","kid":"a"}|%s|' % (name, claims) + b"s" * 64
              for name in (b"ES256", b"EdDSA")),
            *(b'{"keys":[{"kid":"a","kty":%s"}]}' % key for key in keys)]


def git() -> list[bytes]:
    entry = bytes(60) + b"\0\3"
    return [b"DIRC" + struct.pack("!2I", 2, 2) + (entry + b"a/b" + bytes(7)) * 2,
            b"DIRC" + struct.pack("!2I", 4, 2) + entry + b"\0a/c\0" + entry + b"\1b\0",
            gzip.compress(b"0068" + b"0" * 40 + b" " + b"1" * 40 + b" refs/heads/agent/a0000",
                          compresslevel=0, mtime=0)]


def graphql() -> list[bytes]:
    return [b"/?key=1&query=query+A%7Ba%7D&operationName=A"]


def requests() -> list[bytes]:
    signature = ("Credential=$KEY/20300102/us-east-1/s3/aws4_request",
                 "SignedHeaders=host;x-amz-date", "Signature=0")
    moment = "20300102T030405Z"
    cases = [
        ("api", "/v1/a?key=PH&b=c", "Accept-Encoding: br, gzip;q=0.5"),
        ("api", "/v1/admin/a", "Accept: application/json"),
        ("api", "/v1/a", "Authorization: Bearer PH\r\nX-HTTP-Method-Override: POST"),
        ("api", "/v1/a", "Authorization: Basic " + base64.b64encode(b"git:PH").decode()),
        ("api", "/v1/a", "Authorization: Basic " + base64.b64encode(b"PH:x").decode()),
        ("api", "/v1/a", "Private-Token: PH\r\nContent-Type: application/grpc"),
        ("other", "/", "Authorization: second-long-placeholder"),
        ("cdn", "/?key=PH", "Authorization: Bearer PH"),
        ("injected", "/", "X-Auth: mine"),
        ("scanned", "/%67hp_" + "a1" * 18, "Content-Length: 6\r\n\r\n\\u0041"),
        ("unlisted", "/a", "Proxy-Authorization: Bearer " + names()[0].decode()),
        ("aws", "/a?b=c",
         f"Authorization: AWS4-HMAC-SHA256 {', '.join(signature)}\r\nX-Amz-Date: {moment}"),
        ("aws", "/a?X-Amz-" + "&X-Amz-".join(
            ["Algorithm=AWS4-HMAC-SHA256", f"Date={moment}", *signature]), "A: b"),
    ]
    return [f"GET {target} HTTP/1.1\r\nHost: {host}\r\n{fields}\r\n\r\n".encode()
            for host, target, fields in cases]


def replies() -> list[bytes]:
    secret, ok = b"made-up-Secret-0123456789", b"HTTP/1.1 200 OK\r\n"
    text = b"before " + secret + b" and made-up-"
    coded = [(b"gzip", gzip.compress(text, 0, mtime=0)), (b"deflate", zlib.compress(text)),
             (b"gzip", gzip.compress(text[:20], mtime=0) + gzip.compress(text[20:], mtime=0))]
    return [
        ok + b"Echo: " + secret + b"\r\n\r\n" + text,
        ok + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nEcho: " + secret + b"\r\n\r\n",
        ok + b"Content-Encoding: gzip\r\nSqueeze: 1\r\n\r\n" + text,
        *(ok + b"Content-Encoding: %s\r\n%s\r\n%s" % (coding, length, body)
          for coding, body in coded for length in (b"", b"Content-Length: %d\r\n" % len(body))),
        b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n\x01\x0c" + secret[:12] + b"\x89\x01a"
        + b"\x80\x0d" + secret[12:] + b"\x82\x7e\x00\x19" + secret,
    ]


def petitions() -> list[bytes]:
    def question(text: bytes, answer: bytes) -> bytes:
        return struct.pack("3N", len(text), len(answer), 0) + text + answer + b"\0"

    return [b"l#/0\nrefused", b"l#/1", b"i#/2\n{}", b"a{}", b"g", b"1000\nsecret\nid\ntoken",
            b'{"status":{"token":"a","expiry":"2100-01-02T03:04:05Z"}}',
            b"grant_type=refresh_token&refresh_token=a+PH-refresh",
            b'{"access_token":"Made0up1Token2","id_token":"e30.e30.c2ln","expires_in":"60",'
            b'"more":[{"echo":"a Made0up1Token2"}]}',
            question(b"getenv A", b"b") + question(b"glob *", b"a\0b\0")
            + question(b"read file", b"text") + question(b"stat file", bytes(144))]


def sandboxes() -> list[bytes]:
    fields = [(b"a", b"true"), (b"v", b"A=b"), (b"e", b"0/usr"), (b"s", b"/b"), (b"f", b"/a"),
              (b"c", b"text"), (b"f", b"/b"), (b"t", struct.pack("N", 0)), (b"d", b"/")]
    return [b'{"format":1,"ca":#,"env":["A=b"],"superseded":["B"],"hosts":["a.test"],'
            b'"home":[{"once":true,"path":"a/.b","text":"c"}]}',
            b"".join(tag + struct.pack("N", len(value)) + value + b"\0" for tag, value in fields),
            struct.pack("Q2I", 2, 4, 0) + b"ab" + struct.pack("Q2I", 0, 6, 1),
            struct.pack("!3I", 0xfeedfeed, 2, 1) + bytes(30)
            + b"||-----BEGIN CERTIFICATE-----\nYWJj\n-----END CERTIFICATE-----\n"]


def policies() -> list[bytes]:
    return [b"include: [./a.yaml]\fservices: {s: {hosts: a.test, allow: all}}",
            b"include: pip\f[global]\nindex-url = https://u:p@a.test/simple\n",
            b"include: npm\fregistry=https://a.test/\n//a.test/:_authToken=${A}\n",
            b"include: go\fGOPROXY=https://a.test,direct\n",
            b'include: cargo\f[source.crates-io]\nreplace-with = "a"\n'
            b'[source.a]\nregistry = "sparse+https://a.test/"\n',
            b"include: apt\fdeb [arch=amd64] http://a.test/debian stable main\n"]


def logs() -> list[bytes]:
    line = (b'{"type":"request","id":1,"method":"%s","scheme":"https","host":"a.test","port":443,'
            b'"path":"%s","verdict":"allow","service":"(learning)"}\n')
    requests = [(b"GET", b"/a/%2A/1"), (b"PUT", b"/a/b/2"), (b"GET", b"/a/b/3"), (b"GET", b"/c")]
    return [b"".join(line % request for request in requests[:count]) for count in (1, 4)]


def runs() -> list[bytes]:
    """A run's fifth byte says whether it has huge bodies, which would use up a short session."""
    noise = random.Random(0).randbytes
    return [noise(4) + b"\0" + noise(size) for size in range(30, 270, 20)]


# Inputs that lie about the limits, in the notation of add_repeats() in fuzz.h.
LARGE = {
    "bodies": [
        b'{"text":"<<32765*abcdefgh>>","model":"small"}',
        b'{"model":"small",<<20000*"k#":0,>>"tools":[{"type":"fetch"}]}',
        b'{"a":<<127*[>>0<<127*]>>,"query":"{<<20000*a# >>}"}',
        b'[<<255*{"id":#,"method":"tools/call","params":{"name":"read"}},>>{"method":"ping"}]',
    ],
    "form": [b"a=<<8192*abcdefgh>>&<<300*_method=PUT&>>",
             b"--B\r\nContent-Disposition: form-data; name=<<1018*abcdefgh>>\r\n\r\nb"],
    "git": [b"<<500*" + b"0" * 40 + b" " + b"1" * 40 + b" refs/heads/agent/#|>>|PACK",
            b"0" * 40 + b" " + b"1" * 40 + b" refs/heads/<<1013*a>>@ report-status||"],
    "graphql": [b"<<127*{a>>{a}<<127*}>>", b"mutation{<<65535*a >>}",
                b"{...F0}<<300*fragment F# on T{a}>>"],
    "http1": [b"GET /<<2047*abcdefgh>> HTTP/1.1\r\nHost: a\r\n<<255*x#: y\r\n>>\r\n",
              b"HTTP/1.1 200 OK\r\nx: <<8188*abcdefgh>>\r\n\r\n",
              b"PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
              b"1;<<4090*e>>\r\na\r\n0\r\n<<256*x#: y\r\n>>\r\n"],
    "http2": [b":method=GET|:scheme=https|:authority=a|:path=/<<2047*abcdefgh>><<250*|cookie=#>>",
              b":status=200|x=<<8000*abcdefgh>><<255*|x#=y>>"],
    "reply": [b"HTTP/1.1 200 OK\r\n%s\r\n<<%d*made-up->>Secret-0123456789" % case for case in [
        (b"", 9000), (b"Content-Encoding: gzip\r\nSqueeze: 1\r\n", 20000)]],
    "request": [b"POST /<<2040*%2e/abc/>> HTTP/1.1\r\nHost: other\r\n\r\n",
                b"GET /v1/a HTTP/1.1\r\nHost: api\r\n<<8*Private-Token: PH\r\n>>\r\n",
                b"POST / HTTP/1.1\r\nHost: scanned\r\n\r\n<<16384*a-known!>>Secret-0123456789"],
}

BY_TARGET: dict[str, Callable[[], list[bytes]]] = {
    "audit": logs,
    "client_hello": client_hellos,
    "connections": runs,
    "dns": queries,
    "git": git,
    "graphql": graphql,
    "jwt": jwts,
    "names": names,
    "policy": policies,
    "proxy_port": openings,
    "store": store_replies,
    "reply": replies,
    "request": requests,
    "sandbox": sandboxes,
    "supervisor": petitions,
}
