# From a bare Proxmox node to a Talos cluster, and every change after that. "ichor doc site" lists its variables.
- name: Talos cluster
  hosts: controlplane:workers
  gather_facts: false
  # Checks the inventory, and makes ichor_talos_image, ichor_vm and ichor_talos_config of it.
  roles: [ichor.talos_settings]
  tasks:
    - name: Role
      tags: [access]
      ensure-role:
        name: Ichor
        privileges:
          Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit Mapping.Use Pool.Audit SDN.Use Sys.Audit
          VM.Allocate VM.Audit VM.Config.CDROM VM.Config.CPU VM.Config.Cloudinit VM.Config.Disk VM.Config.HWType
          VM.Config.Memory VM.Config.Network VM.Config.Options VM.PowerMgmt
        # Each is known to only some releases of Proxmox VE 8 and 9.
        privileges_if_known: [Sys.AccessNetwork, VM.GuestAgent.Audit, VM.Monitor]

    - name: API token
      tags: [access]
      ensure-token: { user: ichor@pve, name: "{{ cluster_name }}", role: Ichor, path: /, use: true }

    # Further privileges, the pool, and each VM's node and address.
    - import_role: { name: ichor.proxmox_placement }

    - name: Talos ISO
      ensure-iso:
        node: "{{ ichor_files_node }}"
        storage: "{{ iso_storage }}"
        talos: "{{ ichor_talos_image }}"
        form: "{{ talos_boot }}"
      when: talos_metal is undefined
      register: iso

    - name: Virtual machine
      ensure-vm: "{{ ichor_vm }}"
      when: talos_metal is undefined
      register: vm

    - name: Machine that is no VM
      ensure-talos-machine: "{{ ichor_metal_settings }}"
      when: talos_metal is defined
      register: ichor_metal

    # Firewalls, HA and backups.
    - import_role: { name: ichor.proxmox_resources }

    - name: Talos secrets
      tags: [apply-talos-config]
      ensure-talos-secrets: {}

    - name: Talos config
      apply-talos-config: "{{ ichor_talos_config }}"

    - name: etcd
      bootstrap: {}
      when: "'controlplane' in group_names"
      any_errors_fatal: true

    # The kubeconfig, Helm releases, the wait for Ready, upgrades, rotation and snapshots.
    - import_role: { name: ichor.talos_cluster }
      vars: { ichor_installer: "{{ ichor_talos_config.installer }}" }
      when: not ichor_cluster_is_parked

    - import_role: { name: ichor.talos_isos }

    - name: Machines that left the inventory
      prune: {}
