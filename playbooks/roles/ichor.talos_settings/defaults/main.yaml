# Clusters are built from these, so a value that was released never changes.
proxmox_node: "{{ none if proxmox_nodes | default(none) else lookup('env', 'PROXMOX_NODE') or none }}"
vm_cores: 2
vm_memory: 6144
vm_storage: local-lvm
vm_os_disk: 32G
vm_data_disk: 64G
vm_bridge: vmbr0
iso_storage: local
talos_boot: iso
talos_extensions:
  - siderolabs/iscsi-tools
  - siderolabs/qemu-guest-agent
  - siderolabs/util-linux-tools
