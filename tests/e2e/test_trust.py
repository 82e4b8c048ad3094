"""The workload trusts keymoat's certificates, and keymoat trusts only good ones."""
import shutil
import ssl
from datetime import timezone
from pathlib import Path

import pytest
from cryptography import x509

from lab.certificates import Authority
from lab.machine import add_hashed_root


def leaf_for(box, host):
    careless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    careless.check_hostname, careless.verify_mode = False, ssl.CERT_NONE
    with careless.wrap_socket(box.dial(host, 443), server_hostname=host) as sock:
        return x509.load_der_x509_certificate(sock.getpeercert(binary_form=True))


def expiry(certificate):
    if hasattr(certificate, "not_valid_after_utc"):
        return int(certificate.not_valid_after_utc.timestamp())
    return int(certificate.not_valid_after.replace(tzinfo=timezone.utc).timestamp())


@pytest.mark.parametrize("slow_by", [0, 600])
@pytest.mark.parametrize("host", ["cdn.example.test", "a" * 63 + ".longer-than-a-common-name.test"])
def test_chain_passes_strict_verification_even_with_a_slow_clock(lab, host, slow_by):
    run = lab.run(f"""
        openssl s_client -connect {host}:443 </dev/null | openssl x509 > leaf.pem
        openssl verify -x509_strict -purpose sslserver -verify_hostname {host} \\
            -attime $(($(date +%s) - {slow_by})) -CAfile "$SSL_CERT_FILE" leaf.pem""")
    assert run.out == "leaf.pem: OK\n"


def test_leaf_is_reused_and_then_renewed_before_it_expires(lab):
    box = lab.start(wrapper=lab.clock.wrapper)
    first = leaf_for(box, "cdn.example.test")
    assert leaf_for(box, "cdn.example.test") == first
    lab.clock.advance(expiry(first) - lab.clock.now - 600)
    box.sync()
    assert expiry(leaf_for(box, "cdn.example.test")) > expiry(first)


def test_curl_works_with_no_environment(lab):
    assert lab.run("env -i curl -sS https://cdn.example.test/").out == "ok\n"


@pytest.mark.parametrize("bundle, links", [
    pytest.param("ssl/certs/ca-certificates.crt", [], id="Debian"),
    pytest.param("pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                 ["pki/tls/certs/ca-bundle.crt", "pki/tls/cert.pem", "ssl/certs/ca-bundle.crt"],
                 id="Red Hat"),
    pytest.param("ssl/certs/ca-certificates.crt", ["ssl/cert.pem"], id="Alpine"),
])
def test_bundle_is_at_the_distributions_own_paths(lab, bundle, links):
    shutil.rmtree(lab.etc / "ssl/certs")
    paths = [lab.etc / name for name in [bundle, *links]]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    paths[0].write_bytes(lab.ca.pem)
    for link in paths[1:]:
        link.symlink_to(paths[0])

    # This machine's OpenSSL looks for upstream roots in its own layout only.
    box = lab.start(upstream={"ca_files": [str(paths[0])]})
    for path in paths:
        assert box.sh(f"env -i curl -sS --cacert {path} https://cdn.example.test/").out == "ok\n"
        assert lab.ca.pem in box.read(str(path))
    assert paths[0].read_bytes() == lab.ca.pem


@pytest.mark.parametrize("below", ["nothing", "a mount", "a grant"])
def test_hashed_folder_gains_our_root_and_loses_nothing(lab, below):
    hashed, extra = lab.etc / "ssl/certs", Path("/etc/ssl/certs/extra")
    before = {path.name for path in hashed.iterdir()} | {extra.name}
    extra.mkdir()
    if below == "a mount":
        lab.enter_context(lab.machine.tmpfs(extra))
    extra.chmod(0o777)
    lab.write(extra / "note", "kept")
    own_root = lab.write("other.pem", Authority("Another Root").pem)
    box = lab.start(args=["--write", extra] if below == "a grant" else [])

    assert box.sh(f"env -i curl -sS --capath {hashed} --cacert {own_root} "
                  "https://cdn.example.test/").out == "ok\n"
    assert set(box.sh(f"ls {hashed}").out.split()) > before
    assert box.read(f"{extra}/note") == b"kept"
    assert box.sh(f"touch {hashed}/new {extra}/new || :; ls {extra}").out.split() == (
        ["new", "note"] if below == "a grant" else ["note"])
    assert {path.name for path in hashed.iterdir()} == before


@pytest.mark.parametrize("identity, cause", [
    (lambda ca: Authority("Stranger").issue("api.example.test"), "issuer"),
    (lambda ca: ca.issue("api.example.test", days_left=-1), "expired"),
    (lambda ca: ca.issue("other.example.test"), "mismatch"),
], ids=["untrusted", "expired", "wrongly named"])
def test_bad_upstream_certificate_is_named_and_nothing_is_sent(lab, identity, cause):
    lab.origin.identity = identity(lab.ca)
    box = lab.start()
    response = box.get("https://api.example.test/", {"Authorization": box.placeholder})
    box.stop()
    assert response.failed == (502, "upstream_tls") and cause in response.text
    assert lab.origin.connections > 0 and not lab.origin.bytes_seen


def test_root_that_is_only_in_the_hashed_folder_is_trusted(lab):
    corporate = Authority("Corporate Root")
    add_hashed_root(lab.etc / "ssl/certs", corporate)
    lab.origin.identity = corporate.issue("cdn.example.test")
    assert lab.start().get("https://cdn.example.test/").status == 200


def test_ca_files_add_to_the_systems_roots(lab):
    corporate = Authority("Corporate Root")
    lab.origin.identity = corporate.issue("cdn.example.test")
    (lab.nginx.files / "a").touch()
    box = lab.start(upstream={"ca_files": [str(lab.write("corporate.pem", corporate.pem))]})
    assert box.get("https://cdn.example.test/").status == 200
    assert box.get("https://www.example.test/a").status == 200


def test_no_private_key_is_handed_to_the_workload(lab):
    box = lab.start()
    handed = box.sh(f"grep -rah -e -----BEGIN {Path(box.env['SSL_CERT_FILE']).parent}").out
    assert "BEGIN CERTIFICATE" in handed and "PRIVATE KEY" not in handed


def test_browsers_database_is_sound_and_holds_the_ca(lab):
    lab.write("read.py", """if True:
        import json, os, sqlite3, ssl
        database = sqlite3.connect(os.path.expanduser("~/.pki/nssdb/cert9.db"))
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        policy = json.load(open(os.environ["PLAYWRIGHT_FIREFOX_POLICIES_JSON"]))
        [root] = policy["policies"]["Certificates"]["Install"]
        assert database.execute("SELECT a11 FROM nssPublic").fetchall() == [
            (ssl.PEM_cert_to_DER_cert(open(root).read()),), (None,)]""")
    result = lab.run("python3 read.py")
    assert (result.status, result.err) == (0, "")
