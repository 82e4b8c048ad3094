"""A gateway's CA: an intermediate, and changing one CA for another."""
from lab.gateway import Gateway, basic, identity_of, mint

CDN = "https://cdn.example.test/"
MAKE_CHAIN = """
    make() {
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$1 \
            -keyout $1.key -out $1.crt -addext keyUsage=keyCertSign \
            -addext basicConstraints=critical,CA:TRUE -addext subjectKeyIdentifier=hash \
            ${2:+-CA $2.crt -CAkey $2.key}
    }
    make root && make upper root && make lower upper"""


def certificates(text):
    return [part.split("-----END")[0] for part in text.split("-----BEGIN CERTIFICATE-----")[1:]]


def roots_of(gateway, token):
    return certificates(gateway.open().get("/ca.pem", basic(token)).body.decode())


def test_intermediate_is_sent_with_its_chain_and_clients_get_the_root(lab):
    assert lab.spawn("sh", "-c", MAKE_CHAIN).wait().status == 0
    root, upper, lower, key = ((lab.work / name).read_text() for name in (
        "root.crt", "upper.crt", "lower.crt", "lower.key"))
    token, identity = mint(lab), identity_of(lab)
    for private, public in [
            (root + key + lower + upper, None),
            ((key + lower + upper).replace("\n", "\r\n"), root.rstrip()),
            (key + lower + upper + root, lower)]:  # an earlier version wrote that ca.pem
        lab.write(identity / "ca.key", private)
        (identity / "ca.pem").unlink()
        if public:
            lab.write(identity / "ca.pem", public)
        gateway = Gateway(lab, args=["--export", lab.work / "export"])
        gateway.ca_file = lab.work / "root.crt"
        assert gateway.curl(CDN, token=token).out == "ok\n"
        assert roots_of(gateway, token) == certificates(root)
        assert (lab.work / "export/ca.pem").read_text() == root
        assert public or (identity / "ca.pem").read_text() == root
        gateway.stop()


def test_old_and_new_overlap(lab):
    token, identity = mint(lab), identity_of(lab)
    gateway = Gateway(lab, args=["--export", lab.work / "export"])
    old = (identity / "ca.pem").read_text()
    assert lab.keymoat("token", "--identity", "next", "--policy", "default").status == 0
    new = (lab.work / "next/ca.pem").read_text()

    def restart():
        earlier = gateway.process
        gateway.start()
        assert earlier.wait().status == 0

    assert "takes a restart" in gateway.change(identity / "ca.pem", old.rstrip() + "\ufeff" + new)[
        "error"]
    restart()
    assert roots_of(gateway, token) == certificates(old + new)
    box = gateway.sandbox(token)
    gateway.ca_file = lab.write("loaded.pem", (lab.work / "export/ca.pem").read_text())
    assert box.get(CDN).status == 200

    lab.write(identity / "ca.key", (lab.work / "next/ca.key").read_bytes())
    restart()
    assert box.get(CDN).status == 200 and gateway.curl(CDN, token=token).out == "ok\n"
    gateway.ca_file = lab.write("old.pem", old)
    assert gateway.curl(CDN, token=token).status in (35, 60)

    lab.write(identity / "ca.pem", new)
    restart()
    assert roots_of(gateway, token) == certificates(new)
    assert box.get(CDN).status == 200
    gateway.stop()


def test_damaged_roots_stop_the_start(lab):
    mint(lab)
    roots = identity_of(lab) / "ca.pem"
    good = roots.read_text()
    for text, message in [(good + good[:200], "damaged certificate"),
                          (good + lab.ca.issue("a.test").pem.decode(), "not a CA's")]:
        lab.write(roots, text)
        run = lab.keymoat("serve", "--listen", "127.0.0.1:3128", "--allow", "a.test",
                          "--identity", identity_of(lab))
        assert run.status == 1 and message in run.err
