# Clusters are built from these, so a value that was released never changes.
rancher_version: 2.14.3
rancher_repo: https://releases.rancher.com/server-charts/stable
rancher_tls_source: rancher
rancher_replicas: 1
rancher_timeout: 900
cert_manager_version: v1.19.2
