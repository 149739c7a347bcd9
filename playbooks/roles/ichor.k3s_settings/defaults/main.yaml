# Clusters are built from these, so a value that was released never changes.
vm_cores: 4
vm_memory: 1024
vm_storage: local-lvm
vm_os_disk: 20G
vm_bridge: vmbr0
# check-k3s-inventory counts the other hosts' addresses in the same way, since hostvars holds no defaults.
ip: "{{ ip_base | ipaddr('address') | ipmath(ichor_host_number) }}/{{ ip_base | ipaddr('prefix') }}"
ssh_keys: []
template_name: "{{ cluster_name }}-ubuntu-24-04"
template_storage: "{{ vm_storage }}"
image_storage: local
cloud_image_url: https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img
cloud_image_checksum_url: https://cloud-images.ubuntu.com/releases/noble/release/SHA256SUMS
