# Marks all that ichor makes, and names the network and the secrets folder. A second cluster in the project needs
# another name, and other host names.
cluster_name: k3s

# Required: the networks that you work from, such as [192.0.2.7/32]. Nothing else can reach the cluster.
admin_cidrs: []
# Further rules for all its servers:
# security_group_rules: [{ ports: [80, 443], cidrs: [0.0.0.0/0] }]

# An entry of clouds.yaml. Unset, OS_CLOUD or the other OS_* variables give the login.
# openstack_cloud: mycloud
# openstack_region: RegionOne

external_network: public
subnet_cidr: 192.0.2.0/24
# nameservers: [198.18.0.53]
flavor: gp.0.4.8
# availability_zone: nova

# What the servers boot. To use an image that the cloud has, give only its name.
linux_image:
  name: ubuntu-24.04
  url: https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img
  checksum_url: https://cloud-images.ubuntu.com/releases/noble/release/SHA256SUMS
ansible_user: ubuntu
# ichor logs in with a key of its own, which it keeps in the secrets folder. A new server takes these too.
ssh_keys: []
#   - "{{ lookup('file', '~/.ssh/id_ed25519.pub') }}"

k3s_version: v1.35.3+k3s1
# Keys of config.yaml, and each Node's labels and taints. Most keys are for servers: set those in hosts.yaml.
# k3s_config: { kubelet-arg: [max-pods=200] }
# k3s_labels: { topology.kubernetes.io/zone: nova }
# k3s_taints: [dedicated=storage:NoSchedule]
