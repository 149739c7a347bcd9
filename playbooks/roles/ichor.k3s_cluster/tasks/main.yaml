# The playbook gives k3s_servers, and the address at which SSH finds each host.
- name: k3s and the kubeconfig
  ensure-k3s: {}
  register: ichor_k3s

# They are deferred if the node was.
- import_role: { name: ichor.node_labels }
  vars: { ichor_api_servers: "{{ k3s_servers if ichor_k3s.changed is defined else [] }}" }
  tags: [ensure-k3s]
