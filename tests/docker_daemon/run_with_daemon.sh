#!/usr/bin/env bash
# Usage: unshare --net --mount --pid --fork --mount-proc --kill-child \
#          run_with_daemon.sh PACKAGE_ROOT STATE_DIRECTORY overlay2|containerd DISK_SIZE COMMAND...
#
# Starts the containerd and dockerd in PACKAGE_ROOT, then runs COMMAND with DOCKER_HOST set. COMMAND
# shares the network namespace, because `docker push` must reach its servers on loopback. The
# kernel ends the daemons and their containers when this script, process 1, exits.
# DISK_SIZE is "unlimited", or the size of a tmpfs that holds the images.
set -euo pipefail
package_root=$1 state=$2 store=$3 disk_size=$4
shift 4
[ $$ = 1 ] || { echo "Run this script under unshare, as its first lines show." >&2; exit 2; }

# A private /run hides the sockets of the system's daemons.
mount -t tmpfs tmpfs /run
ip link set lo up
mkdir -p "$state"/{docker,containerd,containerd-config}

uses_containerd_store=false image_directory=$state/docker
[ "$store" = overlay2 ] || uses_containerd_store=true image_directory=$state/containerd
[ "$disk_size" = unlimited ] || mount -t tmpfs -o "size=$disk_size" tmpfs "$image_directory"

# As on a packaged installation, containerd is a separate service with a root of its own.
cat >"$state/containerd-config/config.toml" <<TOML
version = 3
root = "$state/containerd"
disabled_plugins = [
  "io.containerd.cri.v1.images",
  "io.containerd.cri.v1.runtime",
  "io.containerd.grpc.v1.cri",
  "io.containerd.internal.v1.opt",
]
TOML
mount --bind "$state/containerd-config" /etc/containerd
cat >"$state/daemon.json" <<JSON
{
  "data-root": "$state/docker",
  "containerd": "/run/containerd/containerd.sock",
  "features": {"containerd-snapshotter": $uses_containerd_store},
  "iptables": false,
  "ip6tables": false
}
JSON

daemon_path=$package_root/usr/bin:$package_root/usr/sbin:$PATH
PATH=$daemon_path containerd >"$state/containerd.log" 2>&1 &
PATH=$daemon_path dockerd --config-file "$state/daemon.json" >"$state/dockerd.log" 2>&1 &

export DOCKER_HOST=unix:///run/docker.sock
until docker info >/dev/null 2>&1; do
  if [ $SECONDS -ge 120 ]; then
    tail -n 20 "$state/containerd.log" "$state/dockerd.log" >&2
    exit 1
  fi
  sleep 0.2
done
"$@"
