- name: Versions that can be reached from here
  check-talos-versions: {}
  any_errors_fatal: true
