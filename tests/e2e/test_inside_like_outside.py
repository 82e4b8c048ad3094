"""Everyday commands in a lived-in home: the same result inside as outside, or the fix is named.
lab/differential.py says how a row is read. Real managers and package tools are in tests/clients."""
import os
import subprocess
from pathlib import Path

from lab import namespaces, origin, parent
from lab.differential import DECOY, compare, furnish, says

TABLE = r"""
# Who and where
id -u; id -g; id -un; id -gn; whoami; echo "$USER $LOGNAME $SHELL"  #= user
getent passwd "$(id -u)"; getent group root
pwd; pwd -P; echo ~ "$HOME"; realpath .
hostname; uname -srm; nproc; getconf PAGESIZE; cat /etc/machine-id
umask; ulimit -n -s -c
python3 -c 'import socket; print(socket.gethostbyname("localhost"))'  #= 127.0.0.1

# Shells
for shell in sh bash zsh; do $shell -c 'echo $0; command -v tool'; done  #= .local/bin/tool
bash -lc 'tool; node'; sh -lc tool; zsh -lc tool  #= node 22
bash -ic ll 2>&1 | grep listed  #! add --read ~/.bashrc
zsh -ic ll  #! add --read ~/.zshrc
script -qec 'zsh -i' /dev/null <<< 'echo $((6 * 7)); exit' | grep -o 42
zsh -fc 'autoload compaudit; compaudit; echo safe'  #= safe
cat <(echo a) /dev/stdin <<< b; (echo c > /dev/stderr) 2>&1 | cat; echo d | cat /dev/fd/0
sleep 9 & kill $!; wait $! || echo $?; timeout 0.01 sleep 9 || echo $?  #= 143
script -qec 'test -t 0 && stty size' /dev/null
grep -c completion-ignore-case ~/.inputrc ../../.editorconfig || true  #= .inputrc:1

# Locale, time and the terminal
locale; printf 'é' | wc -m; printf 'b\nA\n' | sort; echo é | iconv -t UTF-16LE | od -An -tx1
date -d @0 +'%F %T %Z'; TZ=Asia/Tokyo date -d @0 +%H  #= 1970-01-01 01:00:00 CET
tput longname  #= user's own terminal

# Editors, pagers and manuals
echo text | less; echo text | $PAGER; $EDITOR file; git var GIT_EDITOR  #= edited
man -w tool; man tool | grep -c useful  #= .local/share/man/man1/tool.1

# Building
cd "$(mktemp -d)"; echo 'int main(void) { return 0; }' > a.c; make -s a; ./a; echo built  #= built
./build/uses-own-library; ./build/uses-installed-library  #= 42
python3 -c 'import own_module'
python3 -c 'import sibling'  #! src/sibling, which is not shown; if the command needs it, add --read
echo "$NODE_OPTIONS"  #! add --env-allow NODE_OPTIONS
cat "$TOOL_CONFIG"  #! TOOL_CONFIG names
echo "$DEPLOY_TOKEN"  #! --secret NAME@HOST
mkdir -p "$GOCACHE" "$UV_CACHE_DIR"; touch "$GOCACHE/a" "$UV_CACHE_DIR/a"

# Python
cd "$(mktemp -d)"; python3 -m venv --without-pip v; v/bin/python -c 'print(6 * 7)'  #= 42
python3 -c 'import getpass, multiprocessing as m; m.Lock(); print(getpass.getuser())'
.venv/bin/python  #= conda python

# Homebrew and version managers
hello; brew  #= hello from its keg
cat "$(dirname "$(command -v brew)")/../etc/ca-certificates/cert.pem"  #= roots
node; ls ~/.nvm/versions/node; cat ~/.nvm/alias/default; . ~/.nvm/nvm.sh  #= node 22
python  #= python 3.12
(cd old; python)  #= python 3.9
PYENV_VERSION=linked python  #= linked python
ruby  #= ruby 3.3
perl  #= asdf perl 5.40
deno  #= fnm deno
yarn  #= volta yarn
rustc  #= rustc nightly
java; ~/.sdkman/candidates/java/17/bin/java  #= java 21
rg  #= nix rg
"$GOROOT/bin/go"; ~/sdk/go1.21.0/bin/go; grep GOTOOLCHAIN ~/.config/go/env  #= go1.22.0
cat ~/.config/uv/.python-version; ~/.local/share/uv/python/cpython-3.13-linux/bin/python  #= uv
shared  #= installed for all
~/.cache/puppeteer/chrome/linux-1/chrome-linux64/chrome; mkdir -p ~/.cache/puppeteer/chrome/new
cat ~/.cache/node/corepack/{lastKnownGood.json,v1/pnpm/9.0.0/.corepack}  #= 9.0.0
touch ~/.nvm/versions/node/v22/bin/new  #! change it from outside

# git and ssh
git status --short; git log --format='%an %s'; git rev-parse --show-toplevel; git diff  #= Ada first
cd "$(mktemp -d)"; git clone -q "$OLDPWD" .; git commit -q --allow-empty -m b; git log --format=%ae
git st; git config push.autoSetupRemote; (cd old; git log --format=%s -- ..)  #= ## main
git -C /opt/roots rev-parse --git-dir  #= .git
cd "$(mktemp -d)"; git clone -q "$OLDPWD" .; git switch -qc b; git push -qn; git st  #= ## b
ssh -G forge.example.test | grep -E '^(port|user|compression|sendenv) '  #= port 2222
cat ~/.ssh/config  #! add --read ~/.ssh/config
cd "$(mktemp -d)"; ssh-keygen -qt ed25519 -N '' -f key; ssh-keygen -yf key | cut -c-11  #= ed25519

# Files
cd "$(mktemp -d)"; tar cf a -C /etc passwd; tar xpf a; cp -p /etc/group .; cp -a passwd b; ls
cd "$(mktemp -d)"; echo a > a; ln a b; ln -s a c; mkfifo d; chmod 751 a; stat -c '%A %h %U' a d
f=$(mktemp -p .); mv "$f" /var/tmp; rm "/var/tmp/$f"; flock "$(mktemp)" echo locked  #= locked
f=$(mktemp); cp /bin/echo "$f"; chmod +x "$f"; "$f" runs; rm "$(mktemp -p /dev/shm)"  #= runs
head -c 16 /dev/urandom | wc -c; echo a > /dev/null; ! echo a 2> /dev/null > /dev/full
mkdir -p ~/.cache/a ~/.config/a ~/.local/state/a; echo kept > ~/.cache/a/b; cat ~/.cache/a/b
touch ../beside; rm ../beside  #! add --write
python3 checks.py watch  #= created

# Local servers
python3 checks.py tcp; python3 checks.py unix  #= served

# The host's localhost, names and proxies
python3 checks.py dial localhost 6001; python3 checks.py dial 127.0.0.1 6001  #= connected
python3 checks.py dial localhost 6002  #! tcp://localhost:6002
curl -fsS http://filed/; curl -fsS https://cdn.example.test/  #= ok
curl -fsS -x "$COMPANY_PROXY" https://cdn.example.test/  #= ok
curl -sS https://denied.example.test/  #! --allow
"""

CHECKS = """
import ctypes, http.server, os, socket, sys, tempfile, threading, urllib.request
if sys.argv[1] == "watch":
    libc = ctypes.CDLL(None)
    events = libc.inotify_init()
    libc.inotify_add_watch(events, b".", 0x100)
    with tempfile.NamedTemporaryFile(prefix="created", dir="."):
        print(os.read(events, 4096)[16:23].decode())
elif sys.argv[1] == "tcp":
    server = http.server.HTTPServer(("", 0), http.server.SimpleHTTPRequestHandler)
    server.RequestHandlerClass.log_message = lambda *_: None
    threading.Thread(target=server.handle_request).start()
    print(urllib.request.urlopen(f"http://localhost:{server.server_port}/file").read())
elif sys.argv[1] == "dial":
    socket.create_connection((sys.argv[2], int(sys.argv[3])))
    print("connected")
else:
    path = tempfile.mkdtemp() + "/socket"
    with socket.create_server(path, family=socket.AF_UNIX), socket.socket(socket.AF_UNIX) as client:
        client.connect(path)
        print("served")
"""


def shim(program, pin, fallback, installed):
    """As pyenv, rbenv and asdf choose: a variable, the nearest pin, the global one, the system."""
    return f"""#!/bin/sh
        at=$PWD; while [ "$at" ] && [ ! -f "$at/{pin}" ]; do at=${{at%/*}}; done
        version=${{PYENV_VERSION:-$(cat "$at/{pin}" {fallback} 2> /dev/null | head -n 1)}}
        program={installed}/${{version#* }}/bin/{program}
        if [ -x "$program" ]; then exec "$program"; else echo "the system's"; fi"""


HOME = {
    ".profile": 'PATH="$LOGIN_PATH"\n',
    ".bashrc": f"alias ll='echo listed'\nexport BLAND={DECOY}\n",
    ".zshrc": f"alias ll='echo listed'\nexport BLAND={DECOY}\n",
    ".inputrc": "-> dotfiles/inputrc",
    "dotfiles/inputrc": "set completion-ignore-case on\n",
    "dotfiles/.git/HEAD": DECOY,
    ".editorconfig": "root = true\n",
    ".gitconfig": "[user]\nname = Ada\nemail = ada@example.test\n[alias]\nst = status -sb\n"
                  "[push]\nautoSetupRemote = true\n[safe]\ndirectory = /opt/roots\n",
    ".ssh/config": f"Host {DECOY}\n",
    ".config/tool.conf": DECOY,
    ".local/bin/tool": says("tool"),
    ".local/bin/edit": says("edited"),
    ".local/share/man/man1/tool.1": ".TH TOOL 1\n.SH NAME\ntool \\- useful\n",
    "src/sibling/sibling.py": f"# {DECOY}",
    "src/.python-version": f"3.12\n# {DECOY}\n",
    ".tool-versions": "perl 5.40\n",

    ".nvm/nvm.sh": "echo nvm",
    ".nvm/.git/HEAD": "ref: refs/heads/master",
    ".nvm/alias/default": "22\n",
    ".nvm/versions/node/v22/bin/node": says("node 22"),
    ".nvm/versions/node/v20/bin/node": says("node 20"),
    ".nvm/versions/node/v20/etc/npmrc": DECOY,
    ".pyenv/shims/python": shim("python", ".python-version", "~/.pyenv/version",
                                "~/.pyenv/versions"),
    ".pyenv/version": "3.9\n",
    ".pyenv/versions/3.9/bin/python": says("python 3.9"),
    ".pyenv/versions/3.12/bin/python": says("python 3.12"),
    ".pyenv/versions/linked": "-> ~/builds/python",
    "builds/python/bin/python": says("linked python"),
    "builds/python/notes": DECOY,
    ".rbenv/shims/ruby": shim("ruby", ".ruby-version", "~/.rbenv/version", "~/.rbenv/versions"),
    ".rbenv/version": "3.3\n",
    ".rbenv/vars": f"BLAND={DECOY}",
    ".rbenv/versions/3.3/bin/ruby": says("ruby 3.3"),
    ".asdf/shims/perl": shim("perl", ".tool-versions", "", "~/.asdf/installs/perl"),
    ".asdf/installs/perl/5.40/bin/perl": says("asdf perl 5.40"),
    ".local/state/fnm_multishells/1_2": "-> ~/.local/share/fnm/aliases/default",
    ".local/share/fnm/aliases/default": "-> ~/.local/share/fnm/node-versions/v1/installation",
    ".local/share/fnm/node-versions/v1/installation/bin/deno": says("fnm deno"),
    ".local/share/fnm/node-versions/v1/installation/etc/npmrc": DECOY,
    ".volta/bin/yarn": "-> volta-shim",
    ".volta/bin/volta-shim":
        "#!/bin/sh\n~/.volta/tools/image/$(cat ~/.volta/tools/user/*)/bin/yarn",
    ".volta/tools/user/platform.json": "yarn/1",
    ".volta/tools/image/yarn/1/bin/yarn": says("volta yarn"),
    ".cargo/bin/rustc": "#!/bin/sh\n~/.rustup/toolchains/$(cat ../rust-toolchain)/bin/rustc",
    ".cargo/credentials.toml": DECOY,
    ".rustup/toolchains/nightly/bin/rustc": says("rustc nightly"),
    "src/rust-toolchain": "nightly\n",
    ".sdkman/candidates/java/current": "-> 21",
    ".sdkman/candidates/java/21/bin/java": says("java 21"),
    ".sdkman/candidates/java/17/bin/java": says("java 17"),
    ".sdkman/candidates/java/17/conf/management/jmxremote.password": DECOY,
    ".nix-profile": "-> .local/state/nix/profiles/profile",
    ".local/state/nix/profiles/profile": "-> profile-1-link",
    ".local/state/nix/profiles/profile-1-link": "-> /opt/store/a-profile",
    "golang/bin/go": says("go"),
    "golang/pkg/tool/compile": "",
    "sdk/go1.21.0/bin/go": says("go1.21.0"),
    "sdk/go1.21.0/.unpacked-success": "",
    "sdk/go1-notes/a": DECOY,
    ".config/go/env": f"GOTOOLCHAIN=go1.22.0\nGOPROXY=https://ada:{DECOY}@proxy.example.test\n",
    ".config/uv/.python-version": "3.13\n",
    ".local/share/uv/python/cpython-3.13-linux": "-> cpython-3.13.1-linux",
    ".local/share/uv/python/cpython-3.13.1-linux/bin/python": says("uv python"),
    ".local/share/uv/credentials/credentials.toml": DECOY,
    ".conda/envs/app/bin/python": says("conda python"),
    ".conda/envs/app/conda-meta/state": DECOY,
    ".cache/puppeteer/chrome/linux-1/chrome-linux64/chrome": says("chrome"),
    ".cache/node/corepack/lastKnownGood.json": '{\n  "pnpm": "9.0.0"\n}\n',
    ".cache/node/corepack/v1/pnpm/9.0.0/.corepack": "{}",
    ".shared/bin/shared": says("installed for all"),
}

HOMEBREW = {
    "bin/hello": "-> ../Cellar/hello/1/bin/hello",
    "bin/brew": "-> ../Homebrew/bin/brew",
    "opt/hello": "-> ../Cellar/hello/1",
    "Cellar/hello/1/bin/hello": '#!/bin/sh\ncat "${0%/bin/*}/opt/hello/share/greeting"',
    "Cellar/hello/1/share/greeting": "hello from its keg\n",
    "Homebrew/bin/brew": '#!/bin/sh\ncat "${0%/bin/*}/Homebrew/Library/Homebrew/brew.sh"',
    "Homebrew/.git/config": DECOY,
    "Homebrew/Library/Homebrew/brew.sh": "brew\n",
    "Homebrew/Library/Taps/acme/private/a.rb": DECOY,
    "etc/ca-certificates/cert.pem": "roots\n",
    "etc/my.cnf": DECOY,
    "var/postgres/base": DECOY,
}

OPT = {
    "store/a-profile/bin/rg": "-> /opt/store/b-ripgrep/bin/rg",
    "store/b-ripgrep/bin/rg": says("nix rg"),
    "local/bin/shared": "-> ~/.shared/bin/shared",
}

PROJECT = {
    ".gitignore": "build\n.venv\n__pycache__\n",
    "file": "text\n",
    "checks.py": CHECKS,
    "modules/own_module.py": "",
    "old/.python-version": "3.9\n",
    ".venv/bin/python": "-> ~/.conda/envs/app/bin/python",
}

SET_UP = r"""
    git init -qb main; git add .; git commit -qm first
    printf 'own|the user'\''s own terminal,\n\tam, cols#80,\n' | tic -o ~/.terminfo -
    mkdir -p build ~/.own/lib
    echo 'int answer(void) { return 42; }' | cc -shared -xc - -o build/libown.so
    cp build/libown.so ~/.own/lib/libinstalled.so
    echo 'int answer(), printf(); int main() { printf("%d\n", answer()); }' > build/a.c
    cc -w build/a.c -Lbuild -lown -o build/uses-own-library
    cc -w build/a.c -L ~/.own/lib -linstalled -o build/uses-installed-library
"""

ON_PATH = [".local/bin", ".nvm/versions/node/v22/bin", ".pyenv/shims", ".rbenv/shims",
           ".asdf/shims", ".local/state/fnm_multishells/1_2/bin", ".volta/bin", ".cargo/bin",
           ".sdkman/candidates/java/current/bin", ".nix-profile/bin", "../linuxbrew/.linuxbrew/bin",
           "/opt/local/bin"]


def furnish_etc(etc):
    """As Debian has it. The files are root's if root runs the tests."""
    for name, text in {
        "profile": 'PATH=/usr/bin:/bin\nfor each in /etc/profile.d/*.sh; do . "$each"; done\n',
        "profile.d/site.sh": "",
        "hosts": f"127.0.0.1 localhost\n{origin.ADDRESS} filed\n",
        "machine-id": "0" * 32,
        "manpath.config": "MANDATORY_MANPATH /usr/share/man\nSECTION 1\n",
        "ssh/ssh_config": "Include /etc/ssh/ssh_config.d/*.conf\nHost *\n  SendEnv LANG\n",
        "ssh/ssh_config.d/site.conf": 'Port 2222\n  include = "policies/a b" absent # comment\n',
        "ssh/policies/a b": "Compression yes\n",
        "ssh/shipped": "User deploy\n",
    }.items():
        (etc / name).parent.mkdir(parents=True, exist_ok=True)
        (etc / name).write_text(text)
    (etc / "ssh/ssh_config.d/linked.conf").symlink_to("../shipped")
    (etc / "localtime").symlink_to("/usr/share/zoneinfo/Europe/Paris")


def test_everyday_commands(lab):
    home, project = lab.home, lab.home / "src/app"
    furnish_etc(lab.etc)
    furnish(lab, home, HOME)
    furnish(lab, lab.root / "linuxbrew/.linuxbrew", HOMEBREW)
    furnish(lab, lab.enter_context(lab.machine.tmpfs(Path("/opt"))), OPT)
    subprocess.run(["git", "init", "-q", "/opt/roots"], env={"PATH": namespaces.PATH}, check=True)
    furnish(lab, project, PROJECT)
    scratch = lab.folder("scratch")
    path = ":".join([*(os.path.normpath(home / each) for each in ON_PATH), namespaces.PATH])
    env = {
        "PATH": path, "LOGIN_PATH": path, "USER": "user", "LOGNAME": "user", "SHELL": "/bin/bash",
        "LANG": "C.UTF-8", "TERM": "own", "PAGER": "less -F", "EDITOR": "edit",
        "TMPDIR": str(scratch), "GOCACHE": f"{scratch}/go", "UV_CACHE_DIR": f"{scratch}/uv",
        "LD_LIBRARY_PATH": f"{project}/build:{home}/.own/lib", "GOROOT": f"{home}/golang",
        "PYTHONPATH": f"modules:{home}/src/sibling", "PYTHONDONTWRITEBYTECODE": "1",
        "NODE_OPTIONS": "--no-warnings", "TOOL_CONFIG": f"{home}/.config/tool.conf",
        "DEPLOY_TOKEN": DECOY, "COMPANY_PROXY": f"{parent.ADDRESS}:{parent.PORT}",
    }
    set_up = lab.spawn("bash", "-euc", SET_UP, env=env, cwd=project).wait()
    assert set_up.status == 0, set_up.err
    lab.enter_context(parent.Parent())
    for port in 6001, 6002:
        lab.enter_context(origin.listen("127.0.0.1", port))
    run = compare(lab, TABLE, env, project,
                  args=["--allow", "tcp://localhost:6001", "--allow", "http://filed"])
    assert "--env-allow NODE_OPTIONS" in run.err and "PYTHONPATH names" in run.err


SUBFOLDER_TABLE = r"""
git status --short; git rev-parse --show-toplevel --show-prefix; git log --format=%s  #= first
cat ../file; python  #= python 3.9
ruby  #! .ruby-version is not as git holds it
"""


def test_everyday_commands_in_a_subfolder(lab):
    project = lab.home / "src/app"
    furnish(lab, lab.home, {name: text for name, text in HOME.items()
                            if name.startswith((".pyenv", ".rbenv", ".gitconfig", "src/."))})
    furnish(lab, project, {"file": "text\n", "web/file": "", ".python-version": "3.9\n",
                           ".gitignore": ".ruby-version", ".ruby-version": "2.7\n"})
    env = {"PATH": f"{lab.home}/.pyenv/shims:{lab.home}/.rbenv/shims:{namespaces.PATH}"}
    assert lab.spawn("bash", "-euc", "git init -q; git add .; git commit -qm first",
                     cwd=project).wait().status == 0
    run = compare(lab, SUBFOLDER_TABLE, env, project / "web")
    assert run.err.count("\n") == 1 and f"--read {project}" in run.err
