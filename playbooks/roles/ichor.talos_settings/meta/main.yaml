dependencies: [ichor.proxmox_settings, ichor.talos_common]
