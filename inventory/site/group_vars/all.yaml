# Marks all that ichor makes, and names the secrets folder. A second cluster needs another name and other vmids.
cluster_name: homelab

# Your Proxmox node. What is not set here comes from PM_*, PROXMOX_VE_* or PROXMOX_* in the environment.
# proxmox_url: https://192.0.2.2:8006
# proxmox_username: root@pam
# proxmox_password: "{{ lookup('env', 'PVE_ROOT_PASSWORD') }}"
# proxmox_fingerprint: The first run prints it, if the certificate is self-signed.
# Where VMs are made. It may stay unset if there is only one node.
proxmox_node: "{{ lookup('env', 'PROXMOX_NODE') or none }}"

talos_version: v1.12.1
kubernetes_version: v1.35.0
talos_extensions:
  - siderolabs/iscsi-tools
  - siderolabs/qemu-guest-agent
  - siderolabs/util-linux-tools
# Parts of the machine config. In a group or a host, add to these lists with talos_patches_NAME or talos_extensions_NAME.
talos_patches: []
# Merged into ensure-iso's `talos`:
# talos_image: { kernel_args: [console=ttyS0] }
# talos_data_mount: /var/mnt/data

vm_cores: 2
vm_memory: 6144
vm_storage: local-lvm
vm_os_disk: 32G
vm_data_disk: 64G
# vm_data_storage: tank
vm_bridge: vmbr0
# vm_vlan: 20
# Merged into ensure-vm's parameters:
# vm_overrides: { cpu: host }

# Nodes use DHCP unless they have an `ip`, such as 192.0.2.11/24.
# gateway: 192.0.2.1
# nameservers: [192.0.2.1]
# cluster_vip: 192.0.2.10
# cluster_endpoint: https://k8s.example.com:6443

# Each takes the parameters of ensure-helm-release. They are installed in order, so a CNI comes first.
# helm_releases:
#   - name: longhorn
#     namespace: longhorn-system
#     namespace_labels: { pod-security.kubernetes.io/enforce: privileged }
#     repo: https://charts.longhorn.io
#     version: 1.10.1
