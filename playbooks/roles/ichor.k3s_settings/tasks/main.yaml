- name: Inventory
  tags: [always, assert]
  check-k3s-inventory: {}
  any_errors_fatal: true
