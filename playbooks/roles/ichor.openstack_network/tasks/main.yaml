# What both OpenStack playbooks begin with. The playbook gives ichor_admin_ports, which admin_cidrs may reach.
- name: Who may reach the cluster
  tags: [always]
  assert:
    that: admin_cidrs | default([], true) | length > 0
    fail_msg: Set admin_cidrs in the inventory to the networks that you work from, such as [192.0.2.7/32].
    quiet: true

- name: Network
  openstack.ensure-network: { name: "{{ cluster_name }}" }
  register: network

- name: Subnet
  openstack.ensure-subnet:
    name: "{{ cluster_name }}"
    network: "{{ network.id }}"
    cidr: "{{ subnet_cidr }}"
    nameservers: "{{ nameservers | default(omit) }}"
  register: subnet

- name: Router
  openstack.ensure-router:
    name: "{{ cluster_name }}"
    external_network: "{{ external_network }}"
    subnets: ["{{ subnet.id }}"]
  register: router

- name: Security group
  openstack.ensure-security-group:
    name: "{{ cluster_name }}"
    rules: "{{ ichor_rules + security_group_rules | default([], true) }}"
  vars:
    ichor_rules: "{{ [ichor_between_nodes] + ([ichor_from_admins] if admin_cidrs else []) }}"
    ichor_between_nodes: { protocol: any, groups: ["{{ cluster_name }}"] }
    ichor_from_admins: { ports: "{{ ichor_admin_ports }}", cidrs: "{{ admin_cidrs }}" }
  register: security_group

- name: SSH key
  ensure-ssh-key: { use: true }
  register: ssh_key

- name: Keypair
  openstack.ensure-keypair: { name: "ichor-{{ cluster_name }}", public_key: "{{ ssh_key.public_key }}" }
  register: keypair

- name: Linux image
  openstack.ensure-image: "{{ linux_image }}"
  register: linux
