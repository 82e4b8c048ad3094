# shellcheck shell=sh source=/dev/null
# For a dev container's /etc/profile.d.
. /run/keymoat/env.sh
