#!/usr/bin/env bash
# Usage: base.sh FOLDER PACKAGE...
# Make FOLDER/base.tar, which stands in for Debian's image where there is no registry. It holds an
# archive of the packages, so that apt can install them with no network. A PACKAGE that starts
# with + is only to be read, and comes without what it depends on.
set -euo pipefail
root=$1/root
whole=() alone=()
for package in "${@:2}"; do
    if [[ $package == +* ]]; then alone+=("${package#+}"); else whole+=("$package"); fi
done

mkdir -p "$1"
unshare --mount debootstrap --variant=minbase bookworm "$root"
chroot "$root" apt-get clean
chroot "$root" apt-get update
chroot "$root" apt-get install -y --download-only --no-install-recommends "${whole[@]}"
for package in "${alone[@]}"; do
    chroot "$root" env -C /var/cache/apt/archives apt-get download "$package"
done

mkdir "$root/archive"
mv "$root"/var/cache/apt/archives/*.deb "$root/archive"
env -C "$root/archive" apt-ftparchive packages . >"$root/archive/Packages"
echo 'deb [trusted=yes] file:/archive ./' >"$root/etc/apt/sources.list"
rm -rf "$root"/var/lib/apt/lists/* "$root"/var/cache/apt/*.bin
tar -C "$root" -cf "$1/base.tar" .
rm -rf --one-file-system "$root"
