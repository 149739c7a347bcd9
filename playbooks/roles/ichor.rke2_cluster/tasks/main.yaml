# The playbook gives rke2_servers, and the address at which SSH finds each host.
- name: RKE2 and the kubeconfig
  ensure-rke2: {}
