"""Tools whose own settings name the company's proxy."""
from lab import parent

PROXY = f"http://ann:made-up@{parent.NAME}:{parent.PORT}"


def test_npm_pip_and_git_reach_their_targets(lab, user):
    company = lab.enter_context(parent.Parent())
    lab.origin.reply("/left-pad", b'{"name": "left-pad", "dist-tags": {"latest": "1.3.0"}, '
                                  b'"versions": {"1.3.0": {"version": "1.3.0"}}}')
    lab.origin.reply("/simple/", b'<a href="/six-1.16.0.tar.gz">six-1.16.0.tar.gz</a>',
                     headers={"Content-Type": "text/html"})
    lab.repository("app.git")
    out = user.run(f"""
        npm config set proxy={PROXY} https-proxy={PROXY} registry=https://cdn.example.test
        npm view left-pad version
        pip config -q set global.proxy {PROXY}
        pip index versions six --index-url https://cdn.example.test/simple
        git config --global http.proxy {PROXY}
        git ls-remote "https://git:$EXAMPLE_TOKEN@api.example.test/app.git" """)
    assert "1.3.0" in out and "six (1.16.0)" in out
    assert not any(request.headers["proxy-authorization"] for request in lab.origin.requests)
    assert company.targets == []
    assert f'"name":"{parent.NAME}"' in next(lab.logs.glob("*.jsonl")).read_text()
