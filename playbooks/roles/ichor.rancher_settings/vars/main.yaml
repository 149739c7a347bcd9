# Users' copies of rancher.yaml read these, so they keep their names.
ichor_rancher_hostname: "{{ rancher_hostname | default('rancher.' ~ cluster_name ~ '.internal', true) | lower }}"
ichor_rancher_tls_source: "{{ rancher_tls_source | default('rancher', true) }}"
