- name: Bastion's port
  openstack.ensure-port: { subnet: "{{ subnet.id }}", security_groups: ["{{ security_group.id }}"] }
  register: port

- name: Bastion's address
  openstack.ensure-floating-ip: { network: "{{ external_network }}", port: "{{ port.id }}" }
  register: floating_ip

- name: Bastion
  openstack.ensure-server:
    flavor: "{{ flavor }}"
    image: "{{ linux.id }}"
    ports: ["{{ port.id }}"]
    keypair: "{{ keypair.name }}"
    availability_zone: "{{ availability_zone | default(none) }}"
    user_data: "{{ lookup('template', 'openstack/bastion-user-data.j2') }}"
  register: server

- name: Tunnel to the nodes
  use-bastion: { cidrs: ["{{ subnet_cidr }}"] }
