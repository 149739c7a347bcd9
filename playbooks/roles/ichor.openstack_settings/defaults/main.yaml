# Clusters are built from these, so a value that was released never changes.
external_network: public
subnet_cidr: 192.0.2.0/24
flavor: gp.0.4.8
linux_image:
  name: ubuntu-24.04
  url: https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img
  checksum_url: https://cloud-images.ubuntu.com/releases/noble/release/SHA256SUMS
ssh_keys: []
