- name: Labels and taints
  ensure-node-labels:
    labels: "{{ (ichor_topology_labels if ichor_has_topology else {}) | combine(node_labels | default({}, true)) }}"
    taints: "{{ node_taints | default([], true) }}"
  when: node_topology_labels is defined or node_labels is defined or node_taints is defined
  vars:
    ichor_has_topology: "{{ node_topology_labels | default(false, true) | bool and talos_metal is undefined }}"
