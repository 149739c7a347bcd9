# Marks all that ichor makes, and names the secrets folder. A second cluster needs another name, hosts and addresses.
cluster_name: k3s

# Your Proxmox node. What is not set here comes from PM_*, PROXMOX_VE_* or PROXMOX_* in the environment.
# proxmox_url: https://192.0.2.2:8006
# proxmox_username: root@pam
# proxmox_password: "{{ lookup('env', 'PVE_ROOT_PASSWORD') }}"
# proxmox_fingerprint: The first run prints it, if the certificate is self-signed.
# proxmox_node: pve

k3s_version: v1.35.3+k3s1
# Keys of config.yaml, and each Node's labels and taints. Most keys are for servers: set those in hosts.yaml.
# k3s_config: { kubelet-arg: [max-pods=200] }
# k3s_labels: { topology.kubernetes.io/zone: attic }
# k3s_taints: [dedicated=storage:NoSchedule]

# The template that is cloned. Another image needs another name.
template_name: "{{ cluster_name }}-ubuntu-24-04"
cloud_image_url: https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img
cloud_image_checksum_url: https://cloud-images.ubuntu.com/releases/noble/release/SHA256SUMS
# Or pin one build:
# cloud_image_checksum: sha256:HEX

vm_cores: 4
# Enough to try it. k3s asks for 2048 on a server.
vm_memory: 1024
vm_storage: local-lvm
vm_os_disk: 20G
vm_bridge: vmbr0
# vm_vlan: 20
# Merged into ensure-vm's parameters:
# vm_overrides: { onboot: false }

# A host's address is its group's ip_base plus the number that ends its name. A host may also have its own `ip`.
host_number: "{{ inventory_hostname | regex_search('[0-9]+$') | int }}"
ip: "{{ ip_base | ipaddr('address') | ipmath(host_number) }}/{{ ip_base | ipaddr('prefix') }}"
gateway: 192.0.2.1
# nameservers: [192.0.2.1]

ansible_user: ubuntu
# ichor logs in with a key of its own, which it keeps in the secrets folder. These may log in too.
ssh_keys: []
#   - "{{ lookup('file', '~/.ssh/id_ed25519.pub') }}"
