# From an empty CloudStack account to Rancher on one RKE2 server, and every change after that.
# "ichor doc cloudstack-rancher" lists its variables.
- name: Before anything is built
  hosts: localhost
  gather_facts: false
  tags: [rancher]
  roles: [ichor.rancher_settings]

- name: RKE2 on CloudStack
  hosts: servers
  gather_facts: false
  vars:
    ichor_instance:
      offering: "{{ instance_offering }}"
      template: "{{ instance_template }}"
      networks: "{{ instance_networks | default(none) }}"
      security_groups: ["{{ security_group.name }}"]
      keypair: "{{ keypair.name }}"
      root_disk_size: "{{ instance_root_disk }}"

    # Where SSH and ensure-rke2 find the machine.
    ansible_host: "{{ vm.address }}"
    ssh_machine_id: "{{ vm.id }}"
    rke2_servers: "{{ groups.servers | map('extract', hostvars, 'vm') | list }}"
  roles: [ichor.cloudstack_settings]
  tasks:
    - name: Security group
      cloudstack.ensure-security-group:
        name: "{{ cluster_name }}"
        rules:
          - { protocol: icmp, icmp_type: 8, icmp_code: 0, cidrs: "{{ admin_cidrs }}" }
          - { ports: [22, 80, 443, 6443], cidrs: "{{ admin_cidrs }}" }
      register: security_group

    - name: SSH key
      ensure-ssh-key: { use: true }
      register: ssh_key

    - name: Keypair
      cloudstack.ensure-keypair: { name: "{{ cluster_name }}", public_key: "{{ ssh_key.public_key }}" }
      register: keypair

    - name: Instance
      cloudstack.ensure-instance: "{{ ichor_instance | combine(instance_overrides | default({}, true)) }}"
      register: vm

    - import_role: { name: ichor.rke2_cluster }

    - name: What left the inventory
      prune: {}

- import_playbook: ichor.rancher
