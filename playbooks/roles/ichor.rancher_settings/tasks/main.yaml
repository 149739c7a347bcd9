- name: Settings
  tags: [assert]
  check-rancher-settings:
    hostname: "{{ ichor_rancher_hostname }}"
    tls_source: "{{ ichor_rancher_tls_source }}"
    letsencrypt_email: "{{ rancher_letsencrypt_email | default(omit) }}"
    chart_hostname: "{{ rancher_values.hostname | default(omit) }}"
