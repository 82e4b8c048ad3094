#!/bin/sh
# Print the registries that this Debian or Ubuntu system's tools would use, for KEYMOAT_REGISTRIES.
# The image has no tools of its own to ask.
set -eu

# A source with a password must not reach the image.
# shellcheck disable=SC2016 # it is apt's variable
apt-get indextargets --no-release-info --format '$(REPO_URI)' |
    sed -n '/@/!s|^https\?://|apt &|p' | sort -u

# npm's default is read from its package, since installing that would bring hundreds of others.
cd "$(mktemp -d)"
apt-get -qq download npm
dpkg-deb --fsys-tarfile npm_*.deb | tar -xO --wildcards '*/definitions.js' |
    sed -n "/define('registry'\|Definition('registry'/{n;s/^ *default: '\(.*\)',$/npm \1/p;}" |
    grep . || { echo "$0: npm's package no longer says what its registry is" >&2 && exit 1; }
