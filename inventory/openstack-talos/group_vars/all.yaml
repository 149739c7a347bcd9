# Marks all that ichor makes, and names the network and the secrets folder. A second cluster in the project needs
# another name, and other host names.
cluster_name: talos

# Required: the networks that you work from, such as [192.0.2.7/32]. Nothing else can reach the cluster.
admin_cidrs: []
# Further rules for all its servers:
# security_group_rules: [{ ports: 30000-32767, cidrs: [0.0.0.0/0] }]

# An entry of clouds.yaml. Unset, OS_CLOUD or the other OS_* variables give the login.
# openstack_cloud: mycloud
# openstack_region: RegionOne

external_network: public
subnet_cidr: 192.0.2.0/24
# nameservers: [198.18.0.53]
flavor: gp.0.4.8
# availability_zone: nova

# What the bastion boots. To use an image that the cloud has, give only its name.
linux_image:
  name: ubuntu-24.04
  url: https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img
  checksum_url: https://cloud-images.ubuntu.com/releases/noble/release/SHA256SUMS
ansible_user: ubuntu
# ichor logs in with a key of its own, which it keeps in the secrets folder. A new server takes these too.
ssh_keys: []
#   - "{{ lookup('file', '~/.ssh/id_ed25519.pub') }}"

# Unset, these are the cloud's default provider and ROUND_ROBIN.
# load_balancer_provider: ovn
# load_balancer_method: SOURCE_IP_PORT

talos_version: v1.12.1
kubernetes_version: v1.35.0
talos_extensions: []
# Parts of the machine config. In a group or a host, add to these lists with talos_patches_NAME or talos_extensions_NAME.
talos_patches: []
# Far less to upload than raw, if the cloud takes it:
# talos_image_format: qcow2

# Each takes the parameters of ensure-helm-release. They are installed in order, so a CNI comes first.
helm_releases: []
