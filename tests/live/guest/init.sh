#!/busybox sh
# shellcheck shell=dash
# The guest's first process. Its root is the host's, read-only, under a layer in memory. It takes
# away the host's own services and settings, and starts systemd with the agent as its one service.
# The kernel's command line sets `agent`.
# shellcheck disable=SC2154
set -e
/busybox mkdir -p /bin /proc /sys /host /layer /root
/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys

# The tests choose a driver for each NIC.
echo 0 >/sys/bus/pci/drivers_autoprobe
# With MSI-X, QEMU 7.2's model does not tell this driver of a lost link. The driver takes the next
# value from each list whenever it is bound to a device.
modprobe e1000e IntMode=1,1,1,1,1,1,1,1 InterruptThrottleRate=0,0,0,0,0,0,0,0
for module in /lib/modules/*/*.ko; do modprobe "$(basename "$module" .ko)"; done
for device in /sys/bus/pci/devices/*; do
  read -r class <"$device/class"
  [ "$class" = 0x020000 ] || echo "${device##*/}" >/sys/bus/pci/drivers_probe
done

mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t tmpfs -o mode=755 tmpfs /layer
mkdir /layer/upper /layer/work
mount -t overlay -o lowerdir=/host,upperdir=/layer/upper,workdir=/layer/work overlay /root
cd /root
mkdir -p mnt/host
mount --bind /host mnt/host

# only FOLDER PATTERN...: hides all of the host's files in it but these.
only() {
  folder=$1
  shift
  mkdir -p "$folder"
  mount -t tmpfs -o mode=755 tmpfs "$folder"
  # shellcheck disable=SC2086
  for pattern; do cp -a /host/$folder/$pattern "$folder"; done
}
for empty in etc/systemd/system etc/udev/rules.d etc/modprobe.d tmp var/lib/dpkg var/lib/systemd \
  usr/lib/modules usr/lib/systemd/system-generators; do
  only $empty
done
only usr/lib/systemd/system sysinit.target basic.target multi-user.target shutdown.target \
  systemd-journald.socket systemd-journald.service 'systemd-udevd*'
only usr/lib/udev/rules.d '*driverctl*' 50-udev-default.rules
# DPDK loads every driver that is installed, and emulating that takes long.
only usr/lib/x86_64-linux-gnu/dpdk/pmds-* 'librte_bus_pci.*' 'librte_bus_vdev.*' \
  'librte_mempool_ring.*' 'librte_net_af_xdp.*' 'librte_net_e1000.*' 'librte_net_virtio.*' \
  'librte_net_vmxnet3.*'
mv /lib/modules/* usr/lib/modules
mkdir var/lib/dpkg/info var/lib/dpkg/updates
rm -rf .dockerenv etc/fstab etc/machine-id etc/headgate usr/sbin/policy-rc.d
echo 0123456789abcdef0123456789abcdef >etc/machine-id

cat >etc/systemd/system/agent.service <<END
[Unit]
DefaultDependencies=no
Wants=systemd-journald.service systemd-udevd.service

[Service]
ExecStart=/usr/bin/python3 -BIS /mnt/host$agent
StandardOutput=tty
TTYPath=/dev/ttyS0
END
exec switch_root /root /usr/lib/systemd/systemd --unit=agent.service
