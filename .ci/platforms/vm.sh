# Boots Debian 12's kernel under QEMU, with no network card. See guest-init for the other side.
. "$scripts/unpack.sh"

export LADDER_SLOWDOWN=${LADDER_SLOWDOWN:-4}

# Usage: prepare_guest ARCHITECTURE
#
# Unpacks a system that can run the tests, and packs the initramfs that mounts it.
prepare_guest() {
  architecture=$1
  guest=$kept/debian-12-$architecture
  ./ladder provide cpio e2fsprogs kmod "qemu-system-$([ "$1" = arm64 ] && echo arm || echo x86)"
  unpack "$guest" "$architecture" $(libraries)
  unpack "$guest" "$architecture" "linux-image-$architecture" busybox-static \
    bash cmake coreutils curl dash grep libc-bin openssl python3 python3-psutil python3-pytest \
    python3-redis redis-tools sed util-linux
  kernel=$(ls -v "$guest/root/lib/modules" | tail -n 1)
  if [ "$guest/requests" -nt "$guest/root.ext4" ]; then
    depmod -b "$guest/root" "$kernel"
    mke2fs -q -F -t ext4 -O ^has_journal -d "$guest/root" "$guest/new.ext4" 8G >/dev/null
    mv "$guest/new.ext4" "$guest/root.ext4"
  fi

  mkdir -p "$guest/initramfs/modules"
  cp "$guest/root/bin/busybox" "$guest/initramfs/busybox"
  cp "$scripts/guest-init" "$guest/initramfs/init"
  local module
  modprobe -d "$guest/root" -S "$kernel" --show-depends --all \
    virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 tcp_diag |
    sed -n 's/^insmod //p' | awk '!seen[$0]++' | while read -r module; do
    cp "$module" "$guest/initramfs/modules"
    echo "${module##*/}"
  done >"$guest/initramfs/modules/order"
}

# Usage: in_guest CPUS COMMAND...
#
# Boots the prepared guest, runs the command there as an ordinary user, and succeeds if it does.
in_guest() {
  local cpus=$1 qemu console
  shift
  case $architecture in
    amd64) qemu=(qemu-system-x86_64 -machine q35 -cpu Nehalem) console=ttyS0 ;;
    arm64) qemu=(qemu-system-aarch64 -machine virt,gic-version=3 -cpu cortex-a72) console=ttyAMA0 ;;
  esac
  printf '%s\n' "$PWD" >"$guest/initramfs/source-path"
  printf '%s\n' "$build" >"$guest/initramfs/build-path"
  # The guest has no compiler, ab or redis-py, so the tests that need them are not its own.
  echo "PYTEST_ADDOPTS='-k \"not (copy or test_ab or redis_py)\"' CI=true LADDER_SLOWDOWN=${LADDER_SLOWDOWN@Q} ${*@Q}" >"$guest/initramfs/command"
  (cd "$guest/initramfs" && find . | cpio --quiet --create --format=newc) >"$guest/initramfs.cpio"

  local shares=() share
  for share in "source $PWD" "build $build"; do
    local path=${share#* }
    shares+=(-virtfs "local,mount_tag=${share%% *},path=${path//,/,,},security_model=none,readonly=on")
  done
  # With fixed addresses, QEMU need not translate a program again each time that it starts.
  timeout --foreground 3h "${qemu[@]}" -accel tcg -smp "$cpus" -m 3G \
    -nodefaults -nic none -display none -serial stdio -no-reboot "${shares[@]}" \
    -drive "file=${guest//,/,,}/root.ext4,format=raw,if=virtio,snapshot=on" \
    -kernel "$guest/root/boot/vmlinuz-$kernel" -initrd "$guest/initramfs.cpio" \
    -append "console=$console quiet panic=-1 norandmaps mitigations=off init_on_alloc=0" \
    </dev/null | sed -u 's/\r$//' | tee "$guest/console.log"
  grep -qx 'The command exited with status 0' "$guest/console.log"
}

# Usage: ctest_in_guest BUILD_FOLDER [--quick] [CTEST_OPTION...]
#
# With --quick each stage is tested in one mode: four threads, and no other flag.
ctest_in_guest() {
  local folder=$1 status=0 left_out='^model/'  # Spin's models run none of our programs.
  shift
  if [ "${1:-}" = --quick ]; then
    left_out+='|/threads=1/|/threads=4,'
    shift
  fi
  in_guest "$(nproc)" "$scripts/guest-ctest" "$folder" -E "$left_out" "$@" || status=1
  cp "$guest/console.log" "$guest/ctest.log"
  verdicts "$guest/ctest.log" && return $status
}
