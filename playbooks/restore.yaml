# Brings the cluster back from a snapshot of etcd, and first rebuilds any machine that is missing:
#   ichor run restore.yaml -i inventory/site -e snapshot=FILE --allow destroy
- name: Restore
  hosts: controlplane:workers:localhost
  gather_facts: false
  tags: [always]
  run_once: true
  any_errors_fatal: true
  tasks:
    - name: A snapshot is named
      assert:
        that: snapshot is defined and groups.controlplane | default([]) | length > 0
        fail_msg: Give the cluster's inventory with -i, and the snapshot with -e snapshot=FILE.

    # Before --replace can delete what is left of etcd.
    - name: The snapshot is whole
      check-etcd-snapshot: { src: "{{ snapshot }}" }

- import_playbook: ichor.site
  vars:
    talos_recover_from: "{{ snapshot }}"
