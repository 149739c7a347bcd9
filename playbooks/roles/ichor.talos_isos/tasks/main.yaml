- name: Installed VM without its ISO
  eject-iso: {}
  # The wait for Ready is what shows that Talos is installed.
  when: ichor_is_mobile and talos_metal is undefined and not ichor_boots_image and ichor_ready.level is defined

- name: ISOs that no VM needs
  remove-old-isos:
    storage: "{{ iso_storage }}"
    keep: "{{ ichor_vm_hosts | map(attribute='iso') | map(attribute='volid') | unique | list }}"
  when: iso_remove_old | default(false, true) | bool and ansible_limit is not defined
  run_once: true
