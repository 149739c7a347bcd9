# From a bare Proxmox node to k3s on clones of a cloud image, and every change after that.
# Its settings are in inventory/k3s/.
- name: k3s cluster
  hosts: servers:agents
  gather_facts: false
  vars:
    all_addresses: "{{ groups.all | map('extract', hostvars) | map(attribute='ip', default='') | select | ipaddr('address') }}"

    vm_settings:
      vmid: "{{ vmid | default(none) }}"
      clone: "{{ template.name }}"
      cpu: host
      cores: "{{ vm_cores }}"
      memory: "{{ vm_memory }}"
      # Only this controller gives a disk its own thread.
      scsihw: virtio-scsi-single
      onboot: true
      disks:
        scsi0: { storage: "{{ vm_storage }}", size: "{{ vm_os_disk }}", iothread: true }
      networks:
        net0: { model: virtio, bridge: "{{ vm_bridge }}", tag: "{{ vm_vlan | default(none) }}" }
      cloud_init:
        user: "{{ ansible_user }}"
        ssh_keys: "{{ [ssh_key.public_key] + [ssh_keys | default([], true)] | flatten }}"
        ipconfig0: "ip={{ ip }}{{ ',gw=' ~ gateway if gateway | default(none) else '' }}"
        nameserver: "{{ nameservers | default(omit, true) }}"
        # Otherwise ichor would look for a guest at an address, or with a key, that it does not have yet.
        restart: true

    # Where SSH and ensure-k3s find the machines.
    ansible_host: "{{ vm.address }}"
    ssh_machine_id: "{{ vm.uuid }}"
    k3s_servers: "{{ groups.servers | map('extract', hostvars, 'vm') | list }}"

  tasks:
    - name: Inventory
      tags: [always]
      assert:
        that: not problem
        fail_msg: "{{ problem }}"
        quiet: true
      vars:
        problem: >-
          {% if not groups.servers | default([]) %}The group "servers" needs a host.
          {%- elif (ip | ipaddr('prefix') or 32) == 32 %}{{ ip }} has no network: write ip_base or ip like 192.0.2.20/24.
          {%- elif all_addresses | select('eq', ip | ipaddr('address')) | length > 1 %}{{ ip }} is also another
          host's address. Move an ip_base, or give this host an ip.{% endif %}
      any_errors_fatal: true

    - name: Role
      tags: [access]
      ensure-role:
        name: IchorClones
        privileges:
          Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit Mapping.Use Pool.Audit SDN.Use Sys.Audit
          VM.Allocate VM.Audit VM.Clone VM.Config.CDROM VM.Config.CPU VM.Config.Cloudinit VM.Config.Disk
          VM.Config.HWType VM.Config.Memory VM.Config.Network VM.Config.Options VM.Migrate VM.PowerMgmt
        # Each is known to only some releases of Proxmox VE 8 and 9.
        privileges_if_known: [Sys.AccessNetwork, VM.GuestAgent.Audit, VM.Monitor]

    - name: API token
      tags: [access]
      ensure-token: { user: ichor@pve, name: "{{ cluster_name }}", role: IchorClones, path: /, use: true }

    - name: SSH key
      ensure-ssh-key: { use: true }
      register: ssh_key

    - name: Template
      ensure-template:
        name: "{{ template_name }}"
        url: "{{ cloud_image_url }}"
        checksum: "{{ cloud_image_checksum | default(omit, true) }}"
        checksum_url: "{{ omit if cloud_image_checksum | default(none) else cloud_image_checksum_url }}"
        image_storage: "{{ image_storage | default('local') }}"
        storage: "{{ template_storage | default(vm_storage) }}"
        bridge: "{{ vm_bridge }}"
      run_once: true
      register: template

    - name: Virtual machine
      ensure-vm: "{{ vm_settings | combine(vm_overrides | default({}, true), recursive=true) }}"
      register: vm

    - name: k3s and the kubeconfig
      ensure-k3s: {}

    - name: Machines that left the inventory
      prune: {}
