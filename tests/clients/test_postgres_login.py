"""psql and node-postgres, through a postgres:// host, at a server that demands SCRAM over TLS."""
import json
from urllib.parse import quote

import pytest

from lab import certificates, parent
from lab.gateway import Gateway, mint
from lab.process import eventually

NAME, ADDRESS = "db.example.test", "192.0.2.41"
WHO = """select current_user, current_database(), ssl, system_user
         from pg_stat_ssl where pid = pg_backend_pid()"""
IN = "app|postgres|t|scram-sha-256:app\n"


class Database:
    def __init__(self, lab, user):
        self.password = f"{lab.secret}@/ %"
        authority = certificates.Authority("A database's own CA")
        self.ca_file = lab.write(lab.root / "database-ca.pem", authority.pem)
        folder = lab.folder("database")
        identity = lab.write(folder / "identity.pem", authority.issue(NAME).pem, 0o600)
        user.outside("initdb", "--no-sync", "-U", "app", folder / "data",
                     "--pwfile", lab.write(folder / "password", self.password),
                     "-A", "scram-sha-256")
        lab.write(folder / "data/pg_hba.conf", "hostssl all all 192.0.2.0/24 scram-sha-256\n")
        user.serve(NAME, ADDRESS, 5432, "postgres", "-D", folder / "data", "-h", ADDRESS, "-k", "",
                   "-l", "-c", f"ssl_cert_file={identity}", "-c", f"ssl_key_file={identity}",
                   "-c", "shared_memory_type=mmap", "-c", "dynamic_shared_memory_type=mmap")
        eventually(lambda: "ready" in (folder / "data/postmaster.pid").read_text())

    def policy(self, credential={"env": "PGPASSWORD"}, **service):
        return json.dumps({"services": {"db": {
            "hosts": f"postgres://{NAME}", "allow": "all", "ca_files": str(self.ca_file),
            "credential": {**credential, "user": "app", "database": "postgres"}, **service}}})

    def options(self, **service):
        return {"policy": self.policy(**service), "env": {
            "PGPASSWORD": self.password, "PGHOST": NAME, "PGUSER": "app", "PGDATABASE": "postgres"}}


@pytest.fixture
def database(lab, user):
    return Database(lab, user)


def test_psql_logs_in_in_each_mode_copies_and_cancels(user, database):
    modes = [f"sslmode={mode}" for mode in "disable allow prefer require verify-ca".split()]
    modes += ["sslmode=verify-full", "sslmode=verify-full sslnegotiation=direct",
              "max_protocol_version=latest", "options=-csearch_path=x"]
    assert user.run("".join(f'psql -At "{mode}" -c "{WHO}"\n' for mode in modes) + """
        seq 100000 | psql -qAt -c 'create table t (n int)' -c 'copy t from stdin' \\
            -c 'select sum(n) from t'
        pg_dump | grep -c '^99999$'
        psql -c 'select pg_sleep(600)' 2> cancelled &
        until psql -Atc 'select wait_event from pg_stat_activity' | grep PgSleep; do :; done
        kill -INT $!
        wait $! || grep -o 'canceling statement due to user request' cancelled""",
                    **database.options()) == IN * len(modes) + (
        "5000050000\n1\nPgSleep\ncanceling statement due to user request\n")


def test_psql_is_told_why_it_is_refused(lab, user, database):
    def refused(command="psql -l", **options):
        return user.refused(command, **database.options() | options)

    assert "PGPASSWORD is for user app, database postgres" in refused("psql template1")
    assert "replication is not carried" in refused("pg_basebackup -D copy")
    assert "channel binding required" in refused("psql channel_binding=require")
    assert "'ca_files'" in refused(policy=database.policy(ca_files=[]))
    assert 'password authentication failed for user "app"' in refused(
        env=database.options()["env"] | {"PGPASSWORD": "out of date"})


def test_clients_log_in_from_a_masked_url(lab, user, database):
    lab.write(".env", f"DATABASE_URL=postgresql://app:{quote(database.password, safe='')}@{NAME}"
                      "/postgres?sslmode=verify-full&channel_binding=require\n")
    lab.write("query.js", f"""
        const {{Client}} = require("{user.tools}/npm/node_modules/pg");
        const client = new Client(process.env.DATABASE_URL + (process.argv[2] ?? ""));
        client.connect().then(() => client.query("select $1::int * 7 as n", [6]))
            .then(result => console.log(result.rows[0].n),
                  error => console.log(error.code, error.message))
            .finally(() => client.end());""")
    policy = database.policy({"env": "DATABASE_URL", "from": {"dotenv": "${CWD}/.env"}})
    script = f"""
        cat .env
        psql -At "$DATABASE_URL" -c "{WHO}"
        unset DATABASE_URL
        node --env-file=.env query.js
        node --env-file=.env query.js '&user=root'"""
    shown, *answers = user.run(script, policy=policy,
                               args=["--read", user.tools.resolve()]).splitlines()
    assert shown.startswith("DATABASE_URL=postgresql://app:placeholder-")
    assert answers[:2] == [IN.strip(), "42"]
    assert answers[2].startswith("28000 keymoat refused") and "is for user app" in answers[2]


def test_psql_goes_by_a_parent_proxy_and_by_a_gateway(lab, user, database):
    with parent.Parent() as proxy:
        assert user.run(f'psql -Atc "{WHO}"', **database.options(),
                        upstream={"proxy": f"http://{parent.ADDRESS}:{parent.PORT}"}) == IN
        assert proxy.targets == [f"{ADDRESS}:5432"]

    gateway = Gateway(lab, [database.policy()], env={"PGPASSWORD": database.password})
    assert user.run(f"""
        export PGSSLROOTCERT=$SSL_CERT_FILE
        psql -At "postgres://app@{NAME}/postgres?sslmode=verify-full" -c "{WHO}" """,
                    policy=None, args=["--remote", gateway.url],
                    env={"KEYMOAT_TOKEN": mint(lab)}) == IN
    gateway.stop()
