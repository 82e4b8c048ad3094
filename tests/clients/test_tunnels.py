"""Clients of protocols that keymoat does not read, through tcp:// hosts."""
import pytest

from lab import dns

NAME, ADDRESS = "box.example.test", "192.0.2.40"


def tunnel(port):
    return f'services: {{box: {{hosts: ["tcp://{NAME}:{port}"], allow: all}}}}'


@pytest.mark.parametrize("sslmode, encrypted", [("disable", "f"), ("verify-full", "t")])
def test_psql_loads_and_queries_a_table(lab, user, sslmode, encrypted):
    identity = lab.write("identity.pem", lab.ca.issue(NAME).pem, 0o600)
    lab.write("ca.pem", lab.ca.pem)
    user.outside("initdb", "--no-sync", "data")
    lab.write("data/pg_hba.conf", "host all all 192.0.2.0/24 trust\n")
    user.serve(NAME, ADDRESS, 5432, "postgres", "-D", "data", "-h", ADDRESS, "-k", "", "-l",
               "-c", f"ssl_cert_file={identity}", "-c", f"ssl_key_file={identity}",
               "-c", "shared_memory_type=mmap", "-c", "dynamic_shared_memory_type=mmap")
    assert user.run(f"""
        until pg_isready -q -h {NAME}; do sleep 0.05; done
        seq 100000 | psql -qAt 'host={NAME} dbname=postgres sslmode={sslmode} sslrootcert=ca.pem' \\
            -c 'create table t (n int)' -c 'copy t from stdin' -c 'select sum(n) from t' \\
            -c 'select ssl from pg_stat_ssl where pid = pg_backend_pid()'""",
                    policy=tunnel(5432)) == f"5000050000\n{encrypted}\n"


def test_ssh_runs_a_command_on_a_host_that_it_knows(lab, user):
    for key in "host", "user":
        user.outside("ssh-keygen", "-t", "ed25519", "-N", "", "-f", key)
    lab.write("known", f"[{NAME}]:2222 {(lab.work / 'host.pub').read_text()}")
    lab.write("sshd_config", f"""
        ListenAddress {ADDRESS}:2222
        HostKey {lab.work}/host
        AuthorizedKeysFile {lab.work}/user.pub
        StrictModes no
        PidFile none\n""")
    user.serve(NAME, ADDRESS, 2222, user.tools / "conda/bin/sshd", "-De", "-f", "sshd_config")
    assert user.run(f"""
        head -c 5000000 /dev/urandom > noise
        ssh -F none -i user -o UserKnownHostsFile=known -p 2222 {NAME} cat < noise | cmp - noise
        echo same""", policy=tunnel(2222)) == "same\n"


@pytest.fixture
def redis(user):
    user.serve(NAME, ADDRESS, 6379, "redis-server", "--bind", ADDRESS, "--protected-mode", "no")
    return f"redis-cli -h {NAME}"


def test_redis_cli_sets_and_gets(user, redis):
    assert user.run(f"{redis} set a hello; {redis} get a", policy=tunnel(6379)) == "OK\nhello\n"


def test_redis_cli_cannot_reach_a_port_that_is_not_listed(user, redis):
    user.refused(f"{redis} set a hello", policy=tunnel(5432))
    assert user.outside("redis-cli", "-h", ADDRESS, "dbsize") == "0\n"


def test_redis_on_the_hosts_localhost(user):
    user.serve(NAME, "127.0.0.1", 6379, "redis-server", "--bind", "127.0.0.1")
    refused = user.attempt("redis-cli set a hello")
    assert "Connection refused" in refused.err and "--allow tcp://localhost:6379" in refused.err
    assert user.run("redis-cli set a hello; redis-cli -h localhost get a",
                    args=["--allow", "tcp://localhost:6379"]) == "OK\nhello\n"


def test_psql_on_the_hosts_localhost(user):
    user.outside("initdb", "--no-sync", "data")
    user.serve(NAME, "127.0.0.1", 5432, "postgres", "-D", "data", "-h", "127.0.0.1", "-k", "",
               "-c", "shared_memory_type=mmap", "-c", "dynamic_shared_memory_type=mmap")
    assert user.run("""
        until pg_isready -q -h localhost; do sleep 0.05; done
        for host in localhost 127.0.0.1; do psql -At -h $host postgres -c 'select 6 * 7'; done""",
                    args=["--allow", "tcp://localhost:5432"]) == "42\n42\n"


def test_node_finds_servers_as_mongodb_srv_does(lab, user):
    shard = b"\5shard\3box\7example\4test\0"
    lab.dns.records = {(f"_mongodb._tcp.{NAME}", dns.SRV): [b"\0\0\0\0\x69\x89" + shard],
                       (NAME, dns.TXT): [b"\x10authSource=admin"]}
    assert user.run(f"""node -e '
        dns.promises.resolveSrv("_mongodb._tcp.{NAME}").then(async ([server]) =>
            console.log(server.name, server.port, ...(await dns.promises.resolveTxt("{NAME}"))[0]))'
        """, policy=tunnel(27017)) == f"shard.{NAME} 27017 authSource=admin\n"
