#!/usr/bin/env bash
# Usage: fetch_packages.sh DIRECTORY
#
# Unpacks Debian sid's current docker.io and containerd into DIRECTORY/root, from the mirror that
# apt is configured to use. All of apt's state is in DIRECTORY, so the system does not change.
# runc is the system's, because sid's needs a newer C library than Debian stable has.
set -euo pipefail
cd "$1"

mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
[ -n "$mirror" ] || { echo "apt lists no Debian mirror. Run apt-get update." >&2; exit 1; }

mkdir -p lists/partial sources.list.d
touch status
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >sources.list
cat >apt.conf <<CONFIG
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::DEP-11;
APT::Sandbox::User "root";
APT::Update::Error-Mode "any";
Dir::Cache "$PWD";
Dir::Etc::SourceList "$PWD/sources.list";
Dir::Etc::SourceParts "$PWD/sources.list.d";
Dir::State "$PWD";
Dir::State::status "$PWD/status";
CONFIG
apt-get -c apt.conf -qq update
apt-get -c apt.conf -qq download docker.io/sid containerd/sid
for package in ./*.deb; do
  dpkg-deb -x "$package" root
done
