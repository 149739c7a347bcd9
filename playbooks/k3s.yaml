# From a bare Proxmox node to k3s on clones of a cloud image, and every change after that.
# "ichor doc k3s" lists its variables.
- name: k3s cluster
  hosts: servers:agents
  gather_facts: false
  vars:
    # Where SSH and ensure-k3s find the machines.
    ansible_host: "{{ vm.address }}"
    ssh_machine_id: "{{ vm.uuid }}"
    k3s_servers: "{{ groups.servers | map('extract', hostvars, 'vm') | list }}"
  # Checks the inventory, and makes ichor_vm of it.
  roles: [ichor.k3s_settings]
  tasks:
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

    # Further privileges, the pool, and each VM's node and address.
    - import_role: { name: ichor.proxmox_placement }

    - name: Template
      ensure-template:
        node: "{{ ichor_files_node }}"
        name: "{{ template_name }}"
        url: "{{ cloud_image_url }}"
        checksum: "{{ cloud_image_checksum | default(omit, true) }}"
        checksum_url: "{{ omit if cloud_image_checksum | default(none) else cloud_image_checksum_url }}"
        image_storage: "{{ image_storage }}"
        storage: "{{ template_storage }}"
        bridge: "{{ vm_bridge }}"
      run_once: true
      register: template

    - name: Virtual machine
      ensure-vm: "{{ ichor_vm }}"
      register: vm

    # Firewalls, HA and backups.
    - import_role: { name: ichor.proxmox_resources }

    - import_role: { name: ichor.k3s_cluster }
      when: not ichor_cluster_is_parked

    - name: Machines that left the inventory
      prune: {}
