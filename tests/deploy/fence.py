"""A NetworkPolicy as nftables rules on the node, since the lab's network plugin enforces none.

The rules are derived from the object in the cluster, for the pods that exist at that moment. What
is not understood here fails the test."""
import subprocess

from cluster import NODE, PODS

RULES = """
table ip fence
delete table ip fence
table ip fence {{
    chain judge {{
        ct state established,related accept
        {egress}
        {source} drop
        {destination} drop
    }}
    chain forward {{ type filter hook forward priority 0; jump judge; }}
    chain input {{ type filter hook input priority 0; jump judge; }}
}}
"""


def selects(selector, labelled):
    assert set(selector) <= {"matchLabels"}
    return selector.get("matchLabels", {}).items() <= labelled["metadata"].get("labels", {}).items()


def among(field, pods, chosen, with_newcomers):
    """A match for the chosen pods, and perhaps for those that are yet to start."""
    listed = ", ".join(pod["status"]["podIP"] for pod in pods if chosen(pod) != with_newcomers)
    return (f"ip {field} {PODS} ip {field} != {{ {NODE}, {listed} }}" if with_newcomers
            else f"ip {field} {{ 0.0.0.0, {listed} }}")


def enforce(cluster, namespace, newcomers_are_agents):
    """Otherwise pods that start later count as peers, as a gateway's new replicas must."""
    [policy] = cluster.get("networkpolicies", f"--namespace={namespace}")["items"]
    spec = policy["spec"]
    assert set(spec) == {"podSelector", "policyTypes", "egress"}
    assert set(spec["policyTypes"]) == {"Ingress", "Egress"}
    namespaces = {each["metadata"]["name"]: each for each in cluster.get("namespaces")["items"]}
    pods = [pod for pod in cluster.get("pods", "--all-namespaces")["items"]
            if pod["status"].get("podIP")]

    def is_fenced(pod):
        return pod["metadata"]["namespace"] == namespace and selects(spec["podSelector"], pod)

    def match_peer(peer):
        assert set(peer) == {"namespaceSelector", "podSelector"}
        return among("daddr", pods, lambda pod: selects(peer["podSelector"], pod) and selects(
            peer["namespaceSelector"], namespaces[pod["metadata"]["namespace"]]),
            not newcomers_are_agents)

    source = among("saddr", pods, is_fenced, newcomers_are_agents)
    egress = [f"{source} {match_peer(peer)} {port['protocol'].lower()} dport {port['port']} accept"
              for rule in spec["egress"] for peer in rule["to"] for port in rule["ports"]]
    subprocess.run(["nft", "--file", "-"], env=cluster.env, text=True, check=True,
                   input=RULES.format(egress="\n".join(egress), source=source,
                                      destination=among("daddr", pods, is_fenced, False)))


def lift(cluster):
    subprocess.run(["nft", "table ip fence; delete table ip fence"], env=cluster.env, check=True)
