#!/usr/bin/env bash
# Installs the Debian packages behind those of its arguments that are missing:
# venv, chromium, turnserver, nft, ip, openal, espeak-ng, systemd-analyze, janus.
set -euo pipefail

python=${PYTHON:-python3}
packages=()
for need in "$@"; do
  case $need in
    venv) "$python" -c 'import ensurepip' 2>/dev/null || packages+=(python3 python3-venv) ;;
    chromium) command -v "${WORLDROOM_CHROMIUM:-chromium}" >/dev/null || packages+=(chromium fonts-dejavu-core) ;;
    turnserver) command -v turnserver >/dev/null || packages+=(coturn) ;;
    nft) PATH=$PATH:/usr/sbin command -v nft >/dev/null || packages+=(nftables) ;;
    ip) PATH=$PATH:/usr/sbin command -v ip >/dev/null || packages+=(iproute2) ;;
    openal) PATH=$PATH:/sbin:/usr/sbin ldconfig -p | grep libopenal.so.1 >/dev/null || packages+=(libopenal1) ;;
    espeak-ng) command -v espeak-ng >/dev/null || packages+=(espeak-ng) ;;
    janus) command -v janus >/dev/null || packages+=(janus) ;;
    systemd-analyze) command -v systemd-analyze >/dev/null || packages+=(systemd) ;;
  esac
done

if ((${#packages[@]})); then
  if ! command -v apt-get >/dev/null; then
    echo "Install these with your system's package manager, then try again: ${packages[*]}" >&2
    exit 1
  fi
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  # Tests start their own TURN server and Janus, out of anyone's reach. The packages would start
  # public ones.
  for server in coturn janus; do
    if [[ " ${packages[*]} " == *" $server "* && -d /run/systemd/system ]]; then
      "${as_root[@]}" systemctl mask "$server.service"
    fi
  done
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

if [[ " $* " == *" venv "* ]] && ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
  echo "worldroom needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.11" >&2
  exit 1
fi
