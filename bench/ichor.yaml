- hosts: vms
  tasks:
    - ensure-user: { name: bench@pve }
    - ensure-acl: { path: /, user: bench@pve, role: PVEAuditor }
    - ensure-iso: { storage: local, talos: { version: v1.12.1 } }
      register: iso
    - ensure-vm:
        vmid: "{{ vmid }}"
        state: present
        memory: 2048
        cores: 2
        scsihw: virtio-scsi-pci
        disks:
          scsi0: { storage: local-lvm, size: 8G }
          ide2: { iso: "{{ iso.volid }}" }
        networks:
          net0: { model: virtio, bridge: vmbr0 }
