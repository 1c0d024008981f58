# Paths are within the unpacked archive, which ops/release/build stages as `sluice`.
name: sluice
version: ${VERSION}
arch: amd64
section: admin
maintainer: The sluice project
license: Apache-2.0
description: Exact GPU accounting for HPC clusters
depends: [systemd]
contents:
  # The binary looks for the engine beside itself.
  - {src: sluice/sluice, dst: /usr/lib/sluice/sluice}
  - {src: sluice/libchdb.so, dst: /usr/lib/sluice/libchdb.so, file_info: {mode: 0644}}
  - {src: ../lib/sluice/sluice, dst: /usr/bin/sluice, type: symlink, file_info: {mode: 0777}}
  - {src: sluice/systemd/*.service, dst: /usr/lib/systemd/system/}
  - {src: sluice/systemd/sluice-.service.d/common.conf, dst: /usr/lib/systemd/system/sluice-.service.d/common.conf}
  - {src: sluice/sysusers.conf, dst: /usr/lib/sysusers.d/sluice.conf}
  - {src: sluice/sluice.env, dst: /etc/sluice/sluice.env, type: config|noreplace, file_info: {mode: 0600}}
  - {src: sluice/completions/sluice.bash, dst: /usr/share/bash-completion/completions/sluice}
  - {src: sluice/completions/sluice.fish, dst: /usr/share/fish/vendor_completions.d/sluice.fish}
  - {src: sluice/completions/sluice.zsh, dst: /usr/share/zsh/vendor-completions/_sluice, packager: deb}
  - {src: sluice/completions/sluice.zsh, dst: /usr/share/zsh/site-functions/_sluice, packager: rpm}
  - {src: sluice/licenses, dst: /usr/share/doc/sluice/licenses, type: tree}
  - {src: sluice/CHANGELOG.md, dst: /usr/share/doc/sluice/CHANGELOG.md}
  - {src: sluice/docs, dst: /usr/share/doc/sluice/docs, type: tree}
  - {src: sluice/deploy, dst: /usr/share/doc/sluice/deploy, type: tree}
scripts:
  postinstall: postinstall
  preremove: preremove
# The engine has 566 MB, so speed counts for more than the last tenth of the size.
deb: {compression: "gzip:1"}
rpm: {compression: "gzip:1"}
