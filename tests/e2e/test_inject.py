"""`keymoat inject`. tests/deploy runs what it writes on a real cluster."""
import json
from pathlib import Path

import pytest
import yaml

from lab import bounds
from lab.gateway import Gateway

SHIPPED = Path(__file__).parents[2] / "deploy/kubernetes"

JOB = """\
# The nightly run.
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly
  annotations: {empty: "", unset: , switch: "on", count: '1', mode: 0644, at: 1e3, face: "é😀\\0"}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      initContainers:
        - {name: setup, image: busybox, securityContext: {runAsUser: 7}}
      containers:
        - name: agent
          image: example/agent
          args:
            - |+
              two
                lines

            - >-
              folded
              text
            - !!str 12
          env:
            - name: ANTHROPIC_API_KEY
              valueFrom: {secretKeyRef: {name: team, key: anthropic}}
            - {name: JAVA_TOOL_OPTIONS, value: -Xmx1g}
            - {name: OWN, value: "$(HOME)"}
"""

ANCHORS = """\
kind: Pod
x-common: &common {image: &image example/agent, env: [{name: A, value: "1"}]}
spec:
  containers:
    - {<<: *common, name: first}
    - {image: other, <<: [*common, {tty: yes}], name: second, args: [*image]}
"""

SERVICE = "kind: Service   # as it was\nspec: {ports: [{port: 080}]}\n"


def pod(container={}, **spec):
    return {"kind": "Pod", "spec": {"containers": [{"name": "a", **container}], **spec}}


def inject(lab, manifests, *arguments, status=0, **options):
    if not isinstance(manifests, str | bytes):
        manifests = json.dumps(manifests)
    with lab.write("input", manifests).open() as stdin:
        result = lab.keymoat("inject", *arguments, stdin=stdin, **options)
    assert result.status == status and (not status or result.out == ""), result.err
    return result


def variables(container):
    return {each["name"]: each.get("value") for each in container["env"]}


def holds(after, before):
    """Whether nothing was lost or changed, though mappings and lists may have gained."""
    if isinstance(before, dict):
        return all(key in after and holds(after[key], value) for key, value in before.items())
    if isinstance(before, list):
        return all(any(holds(each, item) for each in after) for item in before)
    return (type(after), after) == (type(before), before)


def test_job_gains_keymoat_and_keeps_the_rest(lab):
    result = inject(lab, f"{SERVICE}---\n---\n{JOB}", "-p", "anthropic", "--image", "r.test/k:1")
    assert result.out.startswith(f"{SERVICE}---\n---\n# The nightly run.\n")
    *_, after = yaml.safe_load_all(result.out)
    before = yaml.safe_load(JOB)
    del before["spec"]["template"]["spec"]["containers"][0]["env"][:2]
    assert holds(after, before) and "mode: 0644, at: 1e3" in result.out

    spec = after["spec"]["template"]["spec"]
    (sidecar, setup), [agent] = spec["initContainers"], spec["containers"]
    assert (sidecar["image"], sidecar["restartPolicy"]) == ("r.test/k:1", "Always")
    assert "command" not in agent and spec["automountServiceAccountToken"] is False
    assert [c["securityContext"]["runAsUser"] for c in (setup, agent)] == [7, 1000]
    assert [mount["name"] for mount in agent["volumeMounts"]] == ["keymoat-export"]
    assert variables(agent)["ANTHROPIC_API_KEY"].startswith("sk-ant-")
    assert variables(agent)["JAVA_TOOL_OPTIONS"].startswith("-Xmx1g -D")
    assert variables(setup)["HTTPS_PROXY"] == "http://127.0.0.1:23128"
    assert "standard input:31:15: ANTHROPIC_API_KEY now has keymoat's value" in result.err
    assert "'agent' will run as user 1000" in result.err

    assert inject(lab, result.out, "-p", "anthropic", "--image", "r.test/k:1").out == result.out
    assert "start from the manifest without" in inject(lab, result.out, "--pod", status=2).err


def test_each_kind_is_found_and_json_stays_json(lab):
    template = {"template": {"spec": pod()["spec"]}}
    objects = [pod(), {"kind": "CronJob", "spec": {"jobTemplate": {"spec": template}}},
               *({"kind": kind, "spec": template}
                 for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job", "Rollout"))]
    other = {"kind": "Prometheus", "spec": {"containers": [{"name": "a"}]},
             "values": [9007199254740993, 1.0, "1", "true", None, "😀\u2028", {}, []]}
    namesake = {"apiVersion": "batch.example.test/v1", "kind": "Job"}
    stream = [{"kind": "List", "items": [*objects, namesake, other]},
              {"kind": "PodList", "items": [{"spec": pod()["spec"]}]}]
    result = inject(lab, "\n".join(json.dumps(each, indent="\t") for each in stream), "--pod")
    after = list(map(json.loads, result.out.splitlines()))
    assert holds(after, stream) and after[0]["items"][-1] == other
    assert result.out.count('"--pod"') == len(objects) + 1
    assert "left as they are, with no keymoat" in result.err
    assert inject(lab, result.out, "--pod").out == result.out


def test_aliases_are_written_out_in_any_encoding(lab):
    plain = inject(lab, ANCHORS).out
    after = yaml.safe_load(plain)
    assert holds(after, yaml.safe_load(ANCHORS))
    assert after["x-common"] == yaml.safe_load(ANCHORS)["x-common"]
    for text in "\ufeff" + ANCHORS.rstrip(), ANCHORS.replace("\n", "\r\n").encode("utf-16"):
        assert inject(lab, text).out == plain


def test_placeholders_are_the_servers_and_need_no_secret(lab):
    def of_first(*arguments, **options):
        result = inject(lab, pod({"env": [{"name": "HF_TOKEN", "value": "real"}]}), *arguments,
                        **options)
        return variables(json.loads(result.out)["spec"]["containers"][0]), result.err

    presets = ["-p", "anthropic", "-p", "huggingface", "-p", "github-read"]
    found, said = of_first(*presets)
    assert "GH_TOKEN" not in found and "add --credential GH_TOKEN" in said
    found, _ = of_first(*presets, "--credential", "GH_TOKEN")
    secrets = {"ANTHROPIC_API_KEY": "sk-ant-api03-made-up", "HF_TOKEN": "hf_made-up",
               "GH_TOKEN": "github_pat_made-up"}
    gateway = Gateway(lab, [], "127.0.0.1", ["--fixed-placeholders", *presets], env=secrets)
    served = gateway.open().get("/env").body.decode()
    assert all(f"{name}={found[name]}\n" in served for name in secrets)

    found, _ = of_first("-p", "claude-code", "-p", "github-write=a/b")
    assert {"ANTHROPIC_API_KEY", "GH_TOKEN"} <= set(found) and "OAUTH" not in str(found)
    chosen = inject(lab, pod({"env": [{"name": "CLAUDE_CODE_OAUTH_TOKEN"}]}), "-pclaude-code").out
    assert "sk-ant-oat01-" in chosen and "ANTHROPIC_API_KEY" not in chosen

    lab.write("own.yaml", """
        session: {user: "*"}
        env: {set: {PRICE: $(five), WHO: "{session:user}"}}
        upstream: {ca_files: [/absent.pem]}""")
    lab.write(lab.home / ".npmrc", "registry=https://private.example.test/\n")
    found, _ = of_first("-p", "./own.yaml", "-p", "npm", "-p", "pip", "-p", "github-write=a/b",
                        env={"PIP_INDEX_URL": "https://private.example.test/"})
    assert found["PRICE"] == "$$(five)" and "private" not in str(found) and "WHO" not in found
    assert found["GIT_CONFIG_SYSTEM"] == "/run/keymoat/gitconfig"
    assert "no policy of -p" in inject(lab, pod(), "--credential", "X", status=2).err


def test_own_server_is_the_shipped_one_with_the_policy_passed_on(lab):
    text = (SHIPPED / "sidecar/agent.yaml").read_text()
    shipped, after = (yaml.safe_load(each)["spec"]["template"]["spec"]
                      for each in (text, inject(lab, text, "--pod").out))
    assert after["initContainers"] == shipped["initContainers"]
    assert after["volumes"] == shipped["volumes"]

    lab.write("sub/own.yaml", "version: 1")
    result = inject(lab, pod(), "--pod", "-p", "sub/own.yaml", "-p", "github-write=a/b",
                    "--allow", "a.test/x")
    assert json.loads(result.out)["spec"]["initContainers"][0]["args"][-3:] == [
        "--policy=/etc/keymoat/policy/own.yaml", "--policy=github-write=a/b", "--allow=a.test/x"]


def volume(**source):
    return pod(volumes=[{"name": "v", **source}])


def context(**settings):
    return pod({"securityContext": settings})


SECRETS = [
    pod({"env": [{"name": "K", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]}),
    pod({"envFrom": [{"secretRef": {"name": "s"}}]}),
    pod(automountServiceAccountToken=True),
    volume(secret={"secretName": "s"}),
    volume(csi={"driver": "secrets-store.csi.k8s.io"}),
    volume(projected={"sources": [{"secret": {"name": "s"}}]}),
    volume(projected={"sources": [{"serviceAccountToken": {"path": "t"}}]}),
]


def test_secrets_are_refused_unless_they_are_to_be_kept(lab):
    for each in SECRETS:
        assert "--keep-secrets" in inject(lab, each, status=2).err
    whole = {"kind": "List", "items": SECRETS}
    assert holds(json.loads(inject(lab, whole, "--keep-secrets").out), whole)


@pytest.mark.parametrize("cause, manifest", [
    *[(f"{name} ", pod(**{name: True}))
      for name in ("hostNetwork", "hostPID", "hostIPC", "shareProcessNamespace")],
    ("5:26: hostNetwork",
     "kind: Service\n---\nkind: Pod\na: &on On\nspec: {<<: {hostNetwork: *on}, containers: []}"),
    ("remove 'privileged'", pod(initContainers=[{"securityContext": {"privileged": True}}])),
    ("procMount", context(procMount="Unmasked")),
    ("capability NET_RAW", context(capabilities={"add": ["CHOWN", "NET_RAW"]})),
    ("type hostPath", volume(hostPath={"path": "/"})),
    ("type nfs", volume(nfs={"server": "a.test"})),
    ("second network", pod() | {"metadata": {"annotations": {"k8s.v1.cni.cncf.io/networks": "n"}}}),
    ("keymoat alone", volume(secret={"secretName": "keymoat-secrets"})),
    ("keymoat alone", volume(projected={"sources": [
        {"serviceAccountToken": {"audience": "keymoat"}}]})),
    ("keymoat alone", pod({"volumeMounts": [{"name": "keymoat-token", "mountPath": "/t"}]})),
    ("keymoat alone", pod({"env": [
        {"valueFrom": {"fileKeyRef": {"volumeName": "keymoat-state"}}}]})),
    ("mount this elsewhere", pod({"volumeMounts": [{"name": "v", "mountPath": "/run/keymoat/"}]})),
    ("named keymoat", pod({"name": "keymoat", "args": ["connect"]})),
    ("'env' must be a list", pod({"env": {"A": "b"}})),
    ("each of 'containers'", pod(containers=[None])),
    ("no list of 'containers'", {"kind": "Deployment", "spec": {"replicas": 2}}),
    ("no 'kind'", "just text"),
    ("2:1: duplicate key 'kind'", "kind: Pod\nkind: Service"),
    ("no anchor", "a: &a 1\nkind: Service\n---\nkind: *a"),
    ("no anchor", "kind: &a [*a]"),
    ("{{ template }}", "kind: Pod\nname: {{ .Values.name }}"),
    ("bad YAML", '{"kind": "Pod", "spec": {'),
], ids=lambda value: value[:24] if isinstance(value, str) else "")
def test_refusal_names_its_cause(lab, cause, manifest):
    assert cause in inject(lab, manifest, "--keep-secrets", status=2).err


def test_what_only_pod_security_refuses_is_kept_and_noted(lab):
    before = context(runAsUser=0, allowPrivilegeEscalation=True,
                     capabilities={"add": ["CHOWN"], "drop": ["NET_RAW"]})
    result = inject(lab, before)
    after = json.loads(result.out)
    assert holds(after, before) and result.err.count("'restricted' will refuse") == 3
    settings = after["spec"]["containers"][0]["securityContext"]
    assert "runAsNonRoot" not in settings and "ALL" in settings["capabilities"]["drop"]
    assert "runAsUser\":1000" not in inject(lab, pod(securityContext={"runAsNonRoot": True})).out


def test_limits(lab):
    def nested(depth):
        return "kind: Other\nx: " + "[" * depth + "]" * depth

    def repeated(item, count):
        return f"kind: Other\na: &a {item}\nb: [{'*a,' * count}]"

    def containers(count):
        return pod(containers=[{"name": "a"}] * count)

    assert inject(lab, nested(bounds.MANIFEST_NESTING_MAX)).out
    for manifest in (nested(bounds.MANIFEST_NESTING_MAX + 1), "#" * (bounds.MANIFEST_BYTES_MAX + 1),
                     repeated("x" * 4096, bounds.MANIFEST_BYTES_MAX // 4096),
                     repeated([0] * 999, bounds.MANIFEST_VALUES_MAX // 1000),
                     containers(bounds.MANIFEST_CONTAINERS_MAX)):
        assert "the limit" in inject(lab, manifest, "--pod", status=2).err
