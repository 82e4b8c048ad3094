#!/bin/sh
# Usage: gather.sh FOLDER
# Fill FOLDER with the image's files, from a Debian or Ubuntu system that has keymoat installed.
set -eu
image=$1
user=65532
program=/usr/bin/keymoat

# keymoat loads this one only when it needs it, so ldd does not list it.
psl=$(ldconfig -p | sed -n '/libpsl\.so\.5 /{s/.*=> //p;q}')
libraries=$(ldd $program "$psl" | grep -o '/[^ :]*\.so[^ :]*' | sort -u)
for file in $program $libraries; do
    install -D "$file" "$image$file"
done
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$image/etc/ssl/certs/ca-certificates.crt"

# Where each file came from: for its licence, and for scanners of known flaws.
mkdir -p "$image/var/lib/dpkg/status.d"
install -D -m 644 /etc/os-release "$image/etc/os-release"
for file in /usr/sbin/update-ca-certificates $libraries; do
    package=$(dpkg-query --search "*${file#/usr}" | sed -n '/^diversion/!{s/:.*//p;q}')
    dpkg-query --status "$package" >"$image/var/lib/dpkg/status.d/$package"
    install -D -m 644 "/usr/share/doc/$package/copyright" "$image/usr/share/doc/$package/copyright"
done

install -d "$image/usr/share/keymoat"
sh "$(dirname "$0")/registries.sh" >"$image/usr/share/keymoat/registries"

printf '%s\n' root:x:0:0::/:/nonexistent "keymoat:x:$user:$user::/:/nonexistent" >"$image/etc/passwd"
printf '%s\n' root:x:0: "keymoat:x:$user:" >"$image/etc/group"

# A new volume takes its owner and mode from the folder that it covers.
install -d -m 1777 "$image/tmp"
install -d -o $user -g $user -m 700 "$image/var/lib/keymoat"
install -d -o $user -g $user -m 755 "$image/run/keymoat"
install -d -o $user -g $user -m 770 "$image/run/gate"
