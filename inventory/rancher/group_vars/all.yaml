# The cluster that gets Rancher. Its kubeconfig is in its secrets folder, so name that too:
#   ichor run rancher.yaml --secrets-dir inventory/site/.ichor/homelab
# Or move the settings below into the cluster's own inventory, and run with -i inventory/site.
cluster_name: homelab

# Point this name at the nodes, or at your load balancer. It is hard to change once Rancher manages other clusters.
rancher_hostname: rancher.example.com

# Each Rancher has a newest Kubernetes that it runs on: 1.34 for 2.13, 1.35 for 2.14 and 1.36 for 2.15.
rancher_version: 2.14.3
cert_manager_version: v1.19.2

# rancher (a private authority), letsEncrypt, or secret (your own, in the Secret cattle-system/tls-rancher-ingress).
rancher_tls_source: rancher
# rancher_letsencrypt_email: admin@example.com

rancher_replicas: 1
# Without it, one is generated and kept in the secrets folder.
# rancher_admin_password: "{{ lookup('env', 'RANCHER_ADMIN_PASSWORD') }}"
# Merged into the chart's values:
# rancher_values: { ingress: { ingressClassName: nginx } }
