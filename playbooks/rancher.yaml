# cert-manager and Rancher, up to the first login, on a cluster that ichor built. Run it alone, or import it after the
# playbook that builds the cluster. inventory/rancher/ shows its settings.
- name: Rancher
  hosts: localhost
  gather_facts: false
  tags: [rancher]
  vars:
    public_name: "{{ rancher_hostname | default('rancher.' ~ cluster_name ~ '.internal', true) | lower }}"
    tls_source: "{{ rancher_tls_source | default('rancher', true) }}"

    # k3s and RKE2 bring an ingress controller. Talos has one only if you installed it.
    runs_talos: "{{ nodes.resources | selectattr('status.nodeInfo.osImage', 'match', 'Talos') | list | length > 0 }}"
    has_other_ingress: "{{ ingress_classes.resources | rejectattr('metadata.name', 'eq', 'rancher-traefik') | list | length > 0 }}"

    chart_values:
      hostname: "{{ public_name }}"
      replicas: "{{ rancher_replicas | default(1) | int }}"
      ingress:
        tls: { source: "{{ tls_source }}" }
    lets_encrypt_values:
      letsEncrypt: { email: "{{ rancher_letsencrypt_email }}" }
      # Rancher's agents otherwise trust only a private authority.
      agentTLSMode: system-store

  tasks:
    - name: Settings
      assert:
        that:
          - tls_source in ['rancher', 'letsEncrypt', 'secret']
          - tls_source != 'letsEncrypt' or rancher_letsencrypt_email is defined
          - public_name is match('[a-z0-9]([a-z0-9.-]*[a-z0-9])?$') and public_name is not match('[0-9.]+$')
        fail_msg: >-
          rancher_hostname must be a DNS name, and rancher_tls_source one of rancher, letsEncrypt (with
          rancher_letsencrypt_email) and secret.
        quiet: true

    - name: Server URL
      kubernetes-info: { api_version: management.cattle.io/v3, kind: Setting, name: server-url }
      register: server_url

    # The chart would move the Ingress at once, and cut off the clusters that Rancher manages.
    - name: The host name stays
      tags: [ensure-helm-release]
      vars:
        known_url: "{{ server_url.resources | map(attribute='value', default='') | join | regex_replace('/$', '') }}"
      assert:
        that: known_url in ['', 'https://' ~ public_name] or rancher_allow_move | default(false) | bool
        fail_msg: >-
          This Rancher is at {{ known_url }}, not {{ public_name }}. Correct rancher_hostname, or move it with
          -e rancher_allow_move=true --allow restart.
        quiet: true

    - name: Nodes
      kubernetes-info: { kind: Node }
      register: nodes

    - name: Ingress classes
      kubernetes-info: { api_version: networking.k8s.io/v1, kind: IngressClass }
      register: ingress_classes

    - name: Ingress controller
      when: rancher_install_traefik | default(runs_talos and not has_other_ingress) | bool
      ensure-helm-release:
        name: rancher-traefik
        namespace: traefik
        # Ports on the nodes need it.
        namespace_labels: { pod-security.kubernetes.io/enforce: privileged }
        repo: https://traefik.github.io/charts
        chart: traefik
        version: 37.4.0
        values:
          deployment: { kind: DaemonSet }
          updateStrategy: { rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } }
          service: { type: ClusterIP }
          ports: { web: { hostPort: 80 }, websecure: { hostPort: 443 } }

    - name: cert-manager
      when: rancher_install_cert_manager | default(tls_source != 'secret') | bool
      ensure-helm-release:
        name: cert-manager
        namespace: cert-manager
        repo: https://charts.jetstack.io
        version: "{{ cert_manager_version | default('v1.19.2') }}"
        values: { crds: { enabled: true } }

    - name: Rancher's chart
      ensure-helm-release:
        name: rancher
        namespace: cattle-system
        repo: "{{ rancher_repo | default('https://releases.rancher.com/server-charts/stable') }}"
        version: "{{ rancher_version | default('2.14.3') }}"
        values: >-
          {{ chart_values | combine(lets_encrypt_values if tls_source == 'letsEncrypt' else {},
                                    rancher_values | default({}, true), recursive=true) }}
        timeout: "{{ rancher_timeout | default(900) }}"

    - name: First login
      bootstrap-rancher:
        url: https://{{ public_name }}
        timeout: "{{ rancher_timeout | default(900) }}"
      register: rancher
