# The build runs this on a throwaway sandbox, to learn which code to keep as bytecode.
- hosts: localhost
  vars: { cluster_name: warm-up }
  tasks:
    - ensure-role: { name: WarmUp, privileges: [VM.Audit] }
    - ensure-token: { user: warm-up@pve, name: warm-up, role: WarmUp, path: / }
    - ensure-user: { name: warm-up@pve }
    - ensure-acl: { path: /vms, user: warm-up@pve, role: WarmUp }
    - ensure-iso: { storage: local, talos: { version: v1.12.1 } }
      register: iso
    - ensure-vm:
        state: present
        memory: 2G
        disks: { scsi0: { storage: local-lvm, size: 8G }, ide2: { iso: "{{ iso.volid }}" } }
        networks: { net0: { model: virtio, bridge: vmbr0 } }
