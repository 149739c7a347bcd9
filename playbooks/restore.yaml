# Brings the cluster back from a snapshot of etcd, and first rebuilds any machine that is missing:
#   ichor run restore.yaml -i inventory/site -e snapshot=FILE --allow destroy
- name: Restore
  hosts: localhost
  gather_facts: false
  tasks:
    - name: A snapshot is named
      assert:
        that: snapshot is defined and groups.controlplane | default([]) | length > 0
        fail_msg: Give the cluster's inventory with -i, and the snapshot with -e snapshot=FILE.
        quiet: true

- import_playbook: site.yaml
  vars:
    talos_recover_from: "{{ snapshot }}"
