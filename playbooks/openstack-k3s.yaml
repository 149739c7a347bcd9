# From an empty OpenStack project to k3s, and every change after that. Its settings are in inventory/openstack-k3s/.
- name: Network
  hosts: servers:agents
  gather_facts: false
  run_once: true
  any_errors_fatal: true
  vars:
    admin_ports: [22, 80, 443, 6443]
  tasks:
    - import_tasks: openstack/network.yaml

- name: k3s cluster
  hosts: servers:agents
  gather_facts: false
  vars:
    # Where SSH and ensure-k3s find the machines.
    ansible_host: "{{ server.address }}"
    ssh_machine_id: "{{ server.id }}"
    k3s_servers: "{{ groups.servers | map('extract', hostvars, 'server') | list }}"

  tasks:
    - name: Port
      openstack.ensure-port: { subnet: "{{ subnet.id }}", security_groups: ["{{ security_group.id }}"] }
      register: port

    - name: Public address
      openstack.ensure-floating-ip: { network: "{{ external_network }}", port: "{{ port.id }}" }

    - name: Server
      openstack.ensure-server:
        flavor: "{{ flavor }}"
        image: "{{ linux.id }}"
        ports: ["{{ port.id }}"]
        keypair: "{{ keypair.name }}"
        availability_zone: "{{ availability_zone | default(none) }}"
        user_data: |
          #cloud-config
          ssh_authorized_keys: {{ ([ssh_key.public_key] + ssh_keys | default([], true)) | to_json }}
      register: server

    - name: k3s and the kubeconfig
      ensure-k3s: {}

    - name: What left the inventory
      prune: {}
