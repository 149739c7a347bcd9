- name: Settings
  assert:
    that: not ichor_problem
    fail_msg: "{{ ichor_problem }}"
    quiet: true
  any_errors_fatal: true
  vars:
    # A host name among the chart's values would move the Ingress behind the back of the check that the name stays.
    ichor_problem: >-
      {% if ichor_rancher_hostname is not match('[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
      or ichor_rancher_hostname is match('[0-9.]+$') -%}
      rancher_hostname must be a DNS name, and not an address.
      {%- elif ichor_rancher_tls_source not in ['rancher', 'letsEncrypt', 'secret'] -%}
      rancher_tls_source must be rancher, letsEncrypt or secret.
      {%- elif ichor_rancher_tls_source == 'letsEncrypt' and rancher_letsencrypt_email is not defined -%}
      letsEncrypt needs an address: set rancher_letsencrypt_email.
      {%- elif rancher_values.hostname | default(ichor_rancher_hostname) != ichor_rancher_hostname -%}
      rancher_values.hostname is not {{ ichor_rancher_hostname }}: take it out, and set rancher_hostname.
      {%- endif %}
