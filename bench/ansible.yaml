# Debian's Ansible has no modules for users, grants or downloads, so those are read with uri, once for all hosts.
- hosts: vms
  connection: local
  gather_facts: false
  module_defaults:
    uri: { validate_certs: false }
  tasks:
    - run_once: true
      block:
        - uri:
            url: "{{ proxmox_url }}/api2/json/access/ticket"
            method: POST
            body_format: form-urlencoded
            body: { username: "{{ proxmox_username }}", password: "{{ proxmox_password }}" }
          register: login
        - uri:
            url: "{{ proxmox_url }}/api2/json{{ item.path }}"
            headers: { Cookie: "PVEAuthCookie={{ login.json.data.ticket }}" }
          register: list
          failed_when: item.value not in list.json.data | map(attribute=item.key)
          loop:
            - { path: /access/users, key: userid, value: bench@pve }
            - { path: /access/acl, key: ugid, value: bench@pve }
            - { path: /nodes/pve/storage/local/content, key: volid, value: "{{ volid }}" }
    - community.general.proxmox_kvm:
        api_host: "{{ proxmox_url | urlsplit('netloc') }}"
        api_user: "{{ proxmox_username }}"
        api_password: "{{ proxmox_password }}"
        proxmox_default_behavior: no_defaults
        node: pve
        name: "{{ inventory_hostname }}"
        vmid: "{{ vmid }}"
        memory: 2048
        cores: 2
        scsihw: virtio-scsi-pci
        scsi: { scsi0: "local-lvm:8" }
        ide: { ide2: "{{ volid }},media=cdrom" }
        net: { net0: "virtio,bridge=vmbr0" }
