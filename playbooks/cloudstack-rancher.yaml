# From an empty CloudStack account to Rancher on one RKE2 server, and every change after that.
# Its settings are in inventory/cloudstack-rancher/.
- name: RKE2 on CloudStack
  hosts: servers
  gather_facts: false
  vars:
    instance_settings:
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

  tasks:
    - name: Settings
      assert:
        # Through a proxy, such as the sandbox's, the example may well be right.
        that: admin_cidrs | default([], true) not in [[], ['192.0.2.0/24']] or guest_proxy is defined
        fail_msg: Set admin_cidrs to the addresses that may reach the instance, this computer's among them.
        quiet: true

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
      cloudstack.ensure-instance: "{{ instance_settings | combine(instance_overrides | default({}, true)) }}"
      register: vm

    - name: RKE2 and the kubeconfig
      ensure-rke2: {}

    - name: What left the inventory
      prune: {}

- import_playbook: rancher.yaml
