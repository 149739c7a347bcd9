# Where the Talos tasks find the machines.
talos_address: "{{ ichor_machine.address }}"
talos_control_planes: "{{ ichor_control_planes | selectattr('talos_metal', 'undefined') | map(attribute='vm') | list +
  ichor_control_planes | selectattr('talos_metal', 'defined') | map(attribute='ichor_metal') | list }}"
talos_workers: "{{ ichor_workers | selectattr('talos_metal', 'undefined') | map(attribute='vm') | list +
  ichor_workers | selectattr('talos_metal', 'defined') | map(attribute='ichor_metal') | list }}"
ichor_control_planes: "{{ groups.controlplane | map('extract', hostvars) | list }}"
ichor_workers: "{{ groups.workers | default([]) | map('extract', hostvars) | list }}"
ichor_machine: "{{ ichor_metal if talos_metal is defined else vm }}"

# Users' copies of site.yaml read these three, so they keep their names.
ichor_talos_image: "{{ ichor_image_settings | combine(talos_image | default({}, true)) }}"
ichor_vm:
  "{{ undef('a host with talos_metal is no VM, and this copy of site.yaml is from before that') if talos_metal is defined
  else ichor_vm_settings | combine(ichor_further_networks, ichor_further_disks, ichor_vm_around, vm_overrides | default({}, true), ichor_further_overrides, recursive=true) }}"
ichor_talos_config:
  role: "{{ 'controlplane' if 'controlplane' in group_names else 'worker' }}"
  installer: "{{ (ichor_metal if talos_metal is defined else iso).installer }}"
  install_disk: "{{ ichor_hardware.install_disk }}"
  data_disk: "{{ ichor_hardware.data_disk | default(none) }}"
  data_mount: "{{ talos_data_mount | default(none) }}"
  data_disks: "{{ ichor_further_mounts if vm_data_disks | default(none) and talos_metal is undefined else omit }}"
  mac: "{{ ichor_hardware.mac }}"
  ip: "{{ ichor_ip }}"
  gateway: "{{ gateway | default(none) }}"
  ip6: "{{ talos_ip6 | default(none) }}"
  gateway6: "{{ talos_gateway6 | default(none) }}"
  link: "{{ talos_link | default(none) }}"
  nics: "{{ ichor_nics if talos_nics | default(none) else omit }}"
  macs: "{{ vm.macs if talos_nics | default(none) and talos_metal is undefined else omit }}"
  pod_subnets: "{{ talos_pod_subnets | default(none) }}"
  service_subnets: "{{ talos_service_subnets | default(none) }}"
  nameservers: "{{ ichor_nameservers }}"
  vip: "{{ cluster_vip | default(ichor_vip_of_control_planes) }}"
  endpoint: "{{ cluster_endpoint | default(none) }}"
  schedule_on_control_planes: "{{ not groups.workers | default([]) }}"
  patches: "{{ ichor_talos_patches + ([ichor_metal.patch] if talos_metal is defined else []) }}"
  etcd_is_lost: "{{ talos_recover_from is defined or talos_start_afresh | default(false) | bool }}"

ichor_ip: "{{ ip | default(none, true) or (ichor_vm_around.placement.ip if ip_range | default(none) else none) }}"
ichor_nameservers: "{{ [nameservers | default([], true)] | flatten }}"
ichor_vip_of_control_planes: "{{ hostvars[groups.controlplane[0]].cluster_vip | default(none) }}"
ichor_disk_prefix: /dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-
ichor_boots_image: "{{ talos_boot == 'image' }}"

ichor_hardware: "{{ talos_metal | default(ichor_vm_hardware) }}"
ichor_vm_hardware:
  install_disk: "{{ none if ichor_boots_image else ichor_disk_prefix ~ 'scsi0' }}"
  data_disk: "{{ ichor_disk_prefix ~ 'scsi1' if vm_data_disk | default(none) else none }}"
  mac: "{{ vm.macs.net0 }}"

# An entry of talos_nics has settings for Proxmox and for Talos.
ichor_nic_entries: "{{ talos_nics.values() | map('dict2items') | list }}"
ichor_nics_in_proxmox: "{{ ichor_nic_entries | map('rejectattr', 'key', 'in', ['ip', 'ip6', 'routes']) | map('items2dict') }}"
ichor_nics_in_talos: "{{ ichor_nic_entries | map('selectattr', 'key', 'in', ['ip', 'ip6', 'routes', 'mtu']) | map('items2dict') }}"
ichor_further_networks: "{{ {'networks': dict(talos_nics | zip(ichor_nics_in_proxmox))} if talos_nics | default(none) else {} }}"
ichor_nics: "{{ talos_nics if talos_metal is defined else dict(talos_nics | zip(ichor_nics_in_talos)) }}"

ichor_image_settings:
  version: "{{ talos_version }}"
  extensions: "{{ ichor_talos_extensions }}"
  # Only the nocloud image reads its first address from Proxmox.
  platform: "{{ 'nocloud' if ichor_ip or ichor_boots_image else 'metal' }}"

ichor_metal_settings:
  address: "{{ talos_metal.address | default(none) }}"
  ip: "{{ ichor_ip }}"
  talos: "{{ ichor_metal_image | combine(talos_image | default({}, true)) }}"
ichor_metal_image:
  version: "{{ talos_version }}"
  # It would wait for a hypervisor, and keep the machine from ever finishing its boot.
  extensions: "{{ ichor_talos_extensions | reject('search', 'qemu-guest-agent$') | list }}"

ichor_vm_settings:
  vmid: "{{ vmid | default(none) }}"
  machine: q35
  bios: ovmf
  cpu: x86-64-v2-AES
  cores: "{{ vm_cores }}"
  memory: "{{ vm_memory }}"
  scsihw: virtio-scsi-pci
  vga: qxl
  agent: true
  onboot: true
  boot: "{{ ['scsi0'] if ichor_boots_image else ['scsi0', 'ide2'] }}"
  disks:
    efidisk0: { storage: "{{ vm_storage }}", efitype: 4m, pre_enrolled_keys: false }
    scsi0:
      cache: none
      discard: true
      storage: "{{ vm_storage }}"
      size: "{{ vm_os_disk }}"
      import_from: "{{ iso.volid if ichor_boots_image else omit }}"
    scsi1: "{{ ichor_data_disk if vm_data_disk | default(none) else omit }}"
    ide2: "{{ none if ichor_boots_image else ichor_cd_drive }}"
  networks:
    net0: { model: virtio, bridge: "{{ vm_bridge }}", tag: "{{ vm_vlan | default(none) }}" }
  cloud_init: "{{ ichor_static_network if ichor_ip else omit }}"
  # The Talos config outranks the first, and changes it with no restart. The ISO is taken out once Talos is installed.
  ignore_changes: "{{ ['cloud_init.nameserver'] + (['ide2.iso'] if ichor_is_mobile else []) }}"
  ignore_addresses: ["{{ cluster_vip | default(none) }}"]

ichor_cd_drive: { iso: "{{ iso.volid }}" }

ichor_data_disk:
  cache: none
  discard: true
  storage: "{{ vm_data_storage | default(vm_storage, true) }}"
  size: "{{ vm_data_disk }}"

ichor_family: "{{ '6' if ':' in ichor_ip | string else '' }}"
ichor_static_network:
  storage: "{{ vm_storage }}"
  ipconfig0: "ip{{ ichor_family }}={{ ichor_ip }}{{ ',gw' ~ ichor_family ~ '=' ~ gateway if gateway | default(none) else '' }}"
  nameserver: "{{ ichor_nameservers | join(' ') or omit }}"
  # Talos would keep the former address beside the new one.
  restart: true

ichor_further_disks: >-
  {% set disks = {} %}{% for disk in vm_data_disks | default([], true) %}{% set _ = disks.update({disk.slot | default('scsi' ~ (loop.index + 1)):
  {'cache': 'none', 'discard': true, 'storage': disk.storage | default(ichor_data_disk.storage), 'size': disk.size}}) %}{% endfor %}{{
  {'disks': disks} if disks | length == vm_data_disks | default([], true) | length and 'scsi0' not in disks and 'scsi1' not in disks
  else undef('each of vm_data_disks needs a slot of its own, from scsi2 on') }}
ichor_further_mounts: >-
  {% set all = [] %}{% for slot in ichor_further_disks.disks %}{% set _ = all.append({'disk': ichor_disk_prefix ~ slot,
  'mount': vm_data_disks[loop.index0].mount | default(none)}) %}{% endfor %}{{ all }}

# For the roles ichor.proxmox_*.
ichor_groups: [controlplane, workers]
ichor_voter_group: controlplane
ichor_is_vm: "{{ talos_metal is undefined }}"
ichor_shared_address: "{{ cluster_vip | default(ichor_vip_of_control_planes) }}"
ichor_own_privileges: "{{ ['Datastore.Allocate'] if iso_remove_old | default(false, true) | bool else [] }}"
ichor_vm_size: "{{ ichor_own_size | combine(ichor_further_networks, ichor_further_disks, recursive=true) }}"
ichor_own_size:
  vmid: "{{ vmid | default(none) }}"
  memory: "{{ vm_memory }}"
  disks:
    scsi0: { storage: "{{ vm_storage }}", size: "{{ vm_os_disk }}" }
    scsi1: "{{ ichor_data_disk if vm_data_disk | default(none) else omit }}"
  networks: { net0: { bridge: "{{ vm_bridge }}" } }
ichor_ports:
  admins: [6443, 50000]
  # etcd, Cilium's health checks, the kubelet and trustd; then VXLAN for Flannel and for Cilium, and KubeSpan.
  nodes_tcp: [2379-2380, 4240, 10250, 50001]
  nodes_udp: [4789, 8472, 51820]
  services: [30000-32767]
