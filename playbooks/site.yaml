# From a bare Proxmox node to a Talos cluster, and every change after that. Its settings are in inventory/site/.
- name: Talos cluster
  hosts: controlplane:workers
  gather_facts: false
  vars:
    # Where the Talos tasks find the machines.
    talos_address: "{{ vm.address }}"
    talos_control_planes: "{{ groups.controlplane | map('extract', hostvars, 'vm') | list }}"
    talos_workers: "{{ groups.workers | default([]) | map('extract', hostvars, 'vm') | list }}"

    # Every talos_extensions_* and talos_patches_* variable is appended, in name order.
    all_extensions: "{{ query('vars', *(query('varnames', '^talos_extensions(_|$)') | sort)) | flatten | unique }}"
    all_patches: "{{ query('vars', *(query('varnames', '^talos_patches(_|$)') | sort)) | flatten }}"

    dns_servers: "{{ [nameservers | default([], true)] | flatten }}"
    is_control_plane: "{{ 'controlplane' in group_names }}"
    vip_of_control_planes: "{{ hostvars[groups.controlplane[0]].cluster_vip | default(none) }}"
    has_static_ip: "{{ ip | default(none) is truthy }}"
    has_data_disk: "{{ vm_data_disk | default(none) is truthy }}"
    disk_options: { cache: none, discard: true }
    disk_prefix: /dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-

    image_settings:
      version: "{{ talos_version }}"
      extensions: "{{ all_extensions }}"
      # Only the nocloud image reads its first address from Proxmox.
      platform: "{{ 'nocloud' if has_static_ip else 'metal' }}"

    vm_settings:
      vmid: "{{ vmid | default(none) }}"
      machine: q35
      bios: ovmf
      cpu: x86-64-v2-AES
      cores: "{{ vm_cores }}"
      memory: "{{ vm_memory }}"
      scsihw: virtio-scsi-pci
      vga: qxl
      agent: true
      onboot: true
      boot: [scsi0, ide2]
      disks:
        efidisk0: { storage: "{{ vm_storage }}", efitype: 4m, pre_enrolled_keys: false }
        scsi0: "{{ disk_options | combine({'storage': vm_storage, 'size': vm_os_disk}) }}"
        scsi1: "{{ disk_options | combine(data_disk) if has_data_disk else omit }}"
        ide2: { iso: "{{ iso.volid }}" }
      networks:
        net0: { model: virtio, bridge: "{{ vm_bridge }}", tag: "{{ vm_vlan | default(none) }}" }
      cloud_init: "{{ static_network if has_static_ip else omit }}"
      # The Talos config outranks it, and changes it with no restart.
      ignore_changes: [cloud_init.nameserver]
      ignore_addresses: ["{{ cluster_vip | default(none) }}"]
    data_disk: { storage: "{{ vm_data_storage | default(vm_storage, true) }}", size: "{{ vm_data_disk }}" }
    static_network:
      storage: "{{ vm_storage }}"
      ipconfig0: "ip={{ ip }}{{ ',gw=' ~ gateway if gateway | default(none) else '' }}"
      nameserver: "{{ dns_servers | join(' ') or omit }}"
      # Talos would keep the former address beside the new one.
      restart: true

    # What neither Proxmox nor Talos would refuse, and would show only as a node that never comes up.
    addresses: >-
      {{ ((groups.controlplane | default([]) + groups.workers | default([])) | map('extract', hostvars, 'ip')
      | list + [cluster_vip | default(none)]) | map('default') | select | map('regex_replace', '/.*', '') | list }}
    mistakes:
      - "{{ 'The group controlplane has no host.' if not groups.controlplane | default([]) }}"
      - "{{ 'It is both in controlplane and in workers.' if is_control_plane and 'workers' in group_names }}"
      - >-
        {{ 'Its ip ' ~ ip ~ ' is also the address of another host, or the cluster_vip.'
        if has_static_ip and addresses | select('eq', ip | regex_replace('/.*', '')) | list | length > 1 }}
      - >-
        {{ 'vm_memory is in MiB. Talos needs 2048 for a control plane and 1024 for a worker.'
        if vm_memory | int(2048) < (2048 if is_control_plane else 1024) }}

  tasks:
    - name: Inventory
      tags: [always]
      assert:
        that: mistakes | select | list == []
        fail_msg: "{{ mistakes | select | join(' ') }}"
      any_errors_fatal: true

    - name: Versions that can be reached from here
      check-talos-versions: {}
      any_errors_fatal: true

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

    - name: Talos ISO
      ensure-iso:
        storage: "{{ iso_storage | default('local') }}"
        talos: "{{ image_settings | combine(talos_image | default({}, true)) }}"
      register: iso

    - name: Virtual machine
      ensure-vm: "{{ vm_settings | combine(vm_overrides | default({}, true), recursive=true) }}"
      register: vm

    - name: Talos secrets
      tags: [apply-talos-config]
      ensure-talos-secrets: {}

    - name: Talos config
      apply-talos-config:
        role: "{{ 'controlplane' if is_control_plane else 'worker' }}"
        installer: "{{ iso.installer }}"
        install_disk: "{{ disk_prefix }}scsi0"
        data_disk: "{{ disk_prefix ~ 'scsi1' if has_data_disk else none }}"
        data_mount: "{{ talos_data_mount | default(none) }}"
        mac: "{{ vm.macs.net0 }}"
        ip: "{{ ip if has_static_ip else none }}"
        gateway: "{{ gateway | default(none) }}"
        nameservers: "{{ dns_servers }}"
        vip: "{{ cluster_vip | default(vip_of_control_planes) }}"
        endpoint: "{{ cluster_endpoint | default(none) }}"
        schedule_on_control_planes: "{{ not groups.workers | default([]) }}"
        patches: "{{ all_patches }}"
        etcd_is_lost: "{{ talos_recover_from is defined or talos_start_afresh | default(false) | bool }}"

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
      upgrade-talos: { installer: "{{ iso.installer }}" }

    - name: Kubernetes version
      upgrade-k8s: {}
      # It cannot be held to some of the nodes.
      when: ansible_limit is not defined

    - name: Snapshot of etcd
      tags: [never, etcd-snapshot]
      etcd-snapshot: { dest: "{{ snapshot | default(none) }}" }

    - name: Machines that left the inventory
      prune: {}
