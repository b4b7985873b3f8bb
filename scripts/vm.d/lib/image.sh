# shellcheck shell=bash
# Builds the machine that scripts/vm boots. It holds nothing of gpm, so only a change to this file builds it anew.

# build_image FOLDER leaves a disk and a kernel there. Debian's cloud kernel mounts an NVMe disk with no initrd.
build_image() {
  local tree=$1/tree
  [ "$(id -u)" = 0 ] || { echo "the first run builds the machine, which takes root" >&2 && return 1; }
  # shellcheck disable=SC2016 # The hook's shell expands $1.
  mmdebstrap --quiet --variant=apt --architectures=amd64 \
    --include=systemd-sysv,udev,kmod,dbus,dbus-user-session,libpam-systemd,openssh-server,sudo,procps,jq,curl \
    --customize-hook='chroot "$1" sh -ec "cd /tmp
      apt-get download \$(apt-cache depends linux-image-cloud-amd64 | sed -n \"s/ *Depends: //p\")"' \
    --customize-hook='dpkg-deb --fsys-tarfile "$1"/tmp/linux-image-*.deb |
      tar -xC "$1" --keep-directory-symlink ./boot ./lib/modules' \
    bookworm "$tree"
  chroot "$tree" depmod "$(ls "$tree/lib/modules")"
  mv "$tree"/boot/vmlinuz-* "$1/kernel"

  mkdir "$tree/vm"
  echo vm >"$tree/etc/hostname"
  echo '127.0.0.1 localhost vm' >"$tree/etc/hosts"
  echo fs.inotify.max_user_watches=524288 >"$tree/etc/sysctl.d/watches.conf" # The default follows the memory.
  chroot "$tree" useradd --create-home --shell /bin/bash deploy
  echo 'deploy ALL=(ALL) NOPASSWD: ALL' >"$tree/etc/sudoers.d/deploy"
  cat >"$tree/etc/systemd/system/scenarios.service" <<'END'
[Unit]
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff

[Service]
Type=exec
ExecStartPre=mount -o ro /dev/nvme0n2 /vm
ExecStart=bash /vm/lib/guest.sh

[Install]
WantedBy=multi-user.target
END
  chroot "$tree" systemctl --quiet enable scenarios.service
  chroot "$tree" systemctl --quiet disable ssh.service
  chroot "$tree" systemctl --quiet mask getty.target timers.target e2scrub_reap.service systemd-udev-trigger.service
  mke2fs -q -t ext4 -d "$tree" "$1/disk" 2G >/dev/null
  rm -rf --one-file-system "$tree"
}
