# What Proxmox keeps around the VMs. Each is a loop over one or none, so that prune removes what is turned off.
- name: Firewall
  ensure-vm-firewall:
    { policy_in: DROP, dhcp: true, ipfilter: false, macfilter: false, rules: "{{ ichor_firewall_rules }}" }
  loop: "{{ [inventory_hostname] if ichor_has_firewall and ichor_is_vm else [] }}"

# HA would start one that is only stopped on another node as soon as its own is switched off.
- name: High availability
  ensure-ha-resource: { requested: "{{ 'disabled' if vm.parked else 'started' }}" }
  loop: "{{ [inventory_hostname] if vm_ha | default(false, true) | bool and ichor_is_vm else [] }}"

- name: Members of etcd kept apart
  ensure-ha-rule: { name: "{{ item }}", vms: "{{ ichor_voters_under_ha }}", keep: apart }
  loop: "{{ ['ichor-' ~ cluster_name] if ichor_voters_under_ha | length > 1 and ichor_placement.voters_apart else [] }}"
  when: ansible_limit is not defined
  run_once: true

- name: Backup job
  ensure-backup-job: "{{ {'name': item, 'vms': ichor_vm_hosts | map(attribute='inventory_hostname') | list} | combine(vm_backup) }}"
  loop: "{{ [('ichor-' ~ cluster_name)[:50]] if vm_backup | default(none) else [] }}"
  when: ansible_limit is not defined
  run_once: true
