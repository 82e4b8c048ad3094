"""`secrets`: where the variables of credentials come from."""
import pytest

API = "https://api.example.test/"


def test_each_kind_of_source_reaches_its_credential(lab):
    folder = lab.folder("keys")
    lab.write(folder / "anthropic", "sk-ant-from-a-file\n")
    lab.write(folder / "vars", "B=from-a-dotenv-file\n")
    included = lab.write(folder / "secrets.yaml", """
        secrets:
          ANTHROPIC_API_KEY: {file: anthropic}
          B: {dotenv: vars}
          C: [{env: UNSET}, {command: [echo, from-a-helper]}]
          OUTER: {env: OTHER}""")
    lab.run(f"""curl -H "X-Api-Key: $ANTHROPIC_API_KEY" https://api.anthropic.com/v1/models
                curl -H "X-Api-Key: $B" {API}; curl -H "X-Api-Key: $C" {API}""",
            args=["--secret", "C@api.example.test"],
            env={"ANTHROPIC_API_KEY": "not-this-one", "OTHER": "from-a-variable"}, policy=f"""
        include: [anthropic, {included}]
        services:
          api:
            hosts: [api.example.test]
            allow: all
            credential:
              - {{env: B, from: {{env: UNSET}}}}
              - {{from: {{env: OUTER}}, inject: {{header: X-Key, value: "{{secret}}"}}}}""")
    assert [request.headers["x-api-key"] for request in lab.origin.requests] == [
        "sk-ant-from-a-file", "from-a-dotenv-file", "from-a-helper"]
    assert lab.origin.last.headers["x-key"] == "from-a-variable"


@pytest.mark.parametrize("secrets, said", [
    ("[A]", "'secrets' must be a mapping"),
    ("{A: hunter2-hunter2}", "a policy holds no secret itself"),
    ("{A: }", "A needs a source"),
    ("{$A: {env: B}}", "the name of a variable"),
    ("{A: {fiel: x}}", "did you mean 'file'"),
    ("{A: {env: B}}\ninclude: ./other.yaml", "A has another source at"),
    ("{A: {env: B}}", "warning: no credential has this variable"),
])
def test_mistake_is_named(lab, secrets, said):
    folder = lab.folder("policies")
    lab.write(folder / "other.yaml", "secrets: {A: {env: C}}")
    result = lab.keymoat("check", "-p", lab.write(folder / "p.yaml", f"secrets: {secrets}"))
    assert said in result.err + result.out and "hunter2" not in result.err
    assert result.status == (0 if "warning" in said else 2)
