#!/bin/bash
# Unpacks Debian 13's Slurm 24.11 and nats-server 2.10, with their libraries, where the tests look for them.
# They come from the mirror that apt already uses. Nothing is installed, and the system's apt state is not touched.
set -euo pipefail
target=${XDG_CACHE_HOME:-$HOME/.cache}/sluice/debian13
[ ! -d "$target" ] || exit 0

mkdir -p "$(dirname "$target")"
work=$(mktemp -d "$target.XXXXXX")
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
mkdir -p "$work"/{lists/partial,cache/archives/partial,none,root}
: >"$work/status"

release=$(. /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
  awk -v release="$release" '$1 == release && !found++ {print $2}')
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:?apt has no mirror} trixie main" \
  >"$work/sources.list"
apt=(apt-get -qq -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts="$work/none"
  -o Dir::State::lists="$work/lists" -o Dir::State::status="$work/status" -o Dir::Cache="$work/cache"
  -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false)
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends \
  slurmctld slurmd slurmdbd slurm-client slurm-wlm-mysql-plugin nats-server

for deb in "$work"/cache/archives/{lib*,slurm*,nats*,zlib*,openssl*}.deb; do dpkg-deb -x "$deb" "$work/root"; done
# Installing would have made these links.
for program in "$work"/root/usr/sbin/*-wlm; do ln -sf "${program##*/}" "${program%-wlm}"; done
mv -T "$work/root" "$target"
