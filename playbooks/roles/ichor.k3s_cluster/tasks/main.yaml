# The playbook gives k3s_servers, and the address at which SSH finds each host.
- name: k3s and the kubeconfig
  ensure-k3s: {}

- import_role: { name: ichor.node_labels }
