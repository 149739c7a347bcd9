# From an empty OpenStack project to a Talos cluster behind a bastion and a load balancer, and every change after that.
# Its settings are in inventory/openstack-talos/.
- name: Network
  hosts: bastion:controlplane:workers
  gather_facts: false
  run_once: true
  any_errors_fatal: true
  vars:
    admin_ports: [22, 443, 6443, 50000]
  tasks:
    - import_tasks: openstack/network.yaml

- name: Bastion
  hosts: bastion
  gather_facts: false
  vars:
    ansible_host: "{{ server.address }}"
    ssh_machine_id: "{{ server.id }}"
  tasks:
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

- name: Talos cluster
  hosts: controlplane:workers
  gather_facts: false
  vars:
    # Where the Talos tasks find the machines.
    talos_address: "{{ server.address }}"
    talos_control_planes: "{{ groups.controlplane | map('extract', hostvars, 'server') | list }}"
    talos_workers: "{{ groups.workers | default([]) | map('extract', hostvars, 'server') | list }}"

    # Every talos_extensions_* and talos_patches_* variable is appended, in name order.
    all_extensions: "{{ query('vars', *(query('varnames', '^talos_extensions(_|$)') | sort)) | flatten | unique }}"
    all_patches: "{{ query('vars', *(query('varnames', '^talos_patches(_|$)') | sort)) | flatten }}"

    is_control_plane: "{{ 'controlplane' in group_names }}"
    control_plane_ports: "{{ groups.controlplane | map('extract', hostvars, 'port') | list }}"
    worker_ports: "{{ groups.workers | default([]) | map('extract', hostvars, 'port') | list }}"
    bastion_address: "{{ hostvars[groups.bastion[0]].floating_ip.address }}"
    # The nodes and the bastion come to the load balancer from outside, and it comes to the nodes from the subnet.
    own_cidrs: ["{{ subnet_cidr }}", "{{ router.external_address }}", "{{ bastion_address }}"]
    # With ovn the members see who connects, so their security group does the filtering.
    is_ovn: "{{ load_balancer_provider | default(none) == 'ovn' }}"
    cluster_url: "https://{{ api_ip.address }}:443"

    node_config:
      role: "{{ 'controlplane' if is_control_plane else 'worker' }}"
      installer: "{{ image.installer }}"
      endpoint: "{{ cluster_url }}"
      schedule_on_control_planes: "{{ not groups.workers | default([]) }}"
      patches: "{{ all_patches }}"

  tasks:
    - name: Versions that can be reached from here
      check-talos-versions: {}
      any_errors_fatal: true

    - name: Talos image
      openstack.ensure-image:
        talos: { version: "{{ talos_version }}", extensions: "{{ all_extensions }}" }
        format: "{{ talos_image_format | default('raw') }}"
      register: image

    - name: Security group of the Kubernetes API
      openstack.ensure-security-group:
        name: "{{ cluster_name }}-api"
        rules: [{ ports: 6443, cidrs: "{{ own_cidrs }}" }]
      run_once: true
      register: api_group

    - name: Port
      openstack.ensure-port:
        subnet: "{{ subnet.id }}"
        security_groups: "{{ [security_group.id] + ([api_group.id] if is_control_plane else []) }}"
      register: port

    - name: Load balancer
      openstack.ensure-load-balancer:
        name: "{{ cluster_name }}"
        subnet: "{{ subnet.id }}"
        provider: "{{ load_balancer_provider | default(none) }}"
        listeners:
          - port: 443
            allowed_cidrs: "{{ omit if is_ovn else [admin_cidrs, own_cidrs] | flatten }}"
            # Octavia's 50 seconds would cut the watches of Kubernetes.
            idle_timeout: "{{ omit if is_ovn else 3600 }}"
            method: "{{ load_balancer_method | default(omit, true) }}"
            monitor: { type: TCP }
            members: "{{ control_plane_ports | map(attribute='address') | list }}"
            member_port: 6443
      run_once: true
      register: balancer

    - name: Load balancer's address
      openstack.ensure-floating-ip:
        name: "{{ cluster_name }}-api"
        network: "{{ external_network }}"
        port: "{{ balancer.port_id }}"
      run_once: true
      register: api_ip

    # The secrets are needed before the servers, so it is the ports that tell whether any node exists.
    - name: Talos secrets
      tags: [apply-talos-config]
      ensure-talos-secrets:
        control_planes: "{{ control_plane_ports | selectattr('attached') | list or [{'exists': false}] }}"
        workers: "{{ worker_ports | selectattr('attached') | list }}"
      run_once: true

    - name: User data
      talos-config: "{{ node_config }}"
      register: first_boot

    - name: Server
      openstack.ensure-server:
        flavor: "{{ flavor }}"
        image: "{{ image.id }}"
        ports: ["{{ port.id }}"]
        availability_zone: "{{ availability_zone | default(none) }}"
        user_data: "{{ first_boot.config }}"
      register: server

    - name: Talos config
      apply-talos-config: "{{ node_config }}"

    - name: etcd
      bootstrap: {}
      when: is_control_plane
      any_errors_fatal: true

    - name: kubeconfig and talosconfig
      ensure-kubeconfig: {}

    # A new control plane cannot join while a dead one is still a member.
    - name: Dead members of etcd that left the inventory
      tags: [prune]
      ensure-etcd-members: {}

    - name: Kubernetes API
      wait-talos: { level: api }

    # Before the wait for Ready, since one of them may be the CNI.
    - name: Helm releases
      tags: [helm]
      ensure-helm-release: "{{ item }}"
      loop: "{{ helm_releases | default([], true) }}"
      loop_control: { label: "{{ item.name | default('') }}" }
      run_once: true

    - name: Ready
      wait-talos: { level: ready }

    - name: Talos version and extensions
      upgrade-talos: { installer: "{{ image.installer }}" }

    - name: Kubernetes version
      upgrade-k8s: {}
      # It cannot be held to some of the nodes.
      when: ansible_limit is not defined

    - name: Snapshot of etcd
      tags: [never, etcd-snapshot]
      etcd-snapshot: { dest: "{{ snapshot | default(none) }}" }

    - name: What left the inventory
      prune: {}

    - name: Where to find it
      debug:
        msg:
          bastion: "{{ bastion_address }}"
          cluster: "{{ cluster_url }}"
      run_once: true
