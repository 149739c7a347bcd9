# Marks all that ichor makes, and names the security group, the keypair and the secrets folder.
cluster_name: rancher

# Who may ping the instance and reach its ports 22, 80, 443 and 6443. This example admits nobody real: put here the
# address that the cloud sees this computer at.
admin_cidrs: [192.0.2.0/24]

# Your account. What is not set here comes from CLOUDSTACK_* in the environment, or from cloudstack.ini.
# cloudstack_url: https://cloud.example.com/client/api
# cloudstack_api_key: "{{ lookup('env', 'CS_API_KEY') }}"
# cloudstack_secret_key: "{{ lookup('env', 'CS_SECRET_KEY') }}"
# cloudstack_project: lab

# Names or ids. The zone must have security groups. If a name is wrong, --check says which there are.
cloudstack_zone: zone-1
# Rancher wants 4 CPUs and 8 GB or more.
instance_offering: Large Instance
instance_template: Ubuntu 24.04
instance_root_disk: 20G
# instance_networks: [guest]
# Merged into cloudstack.ensure-instance's parameters:
# instance_overrides: { cores: 4, memory: 8G }

ansible_user: ubuntu
rke2_version: v1.35.3+rke2r1

# A DNS name that you point at the instance. docs/helm.md lists Rancher's other settings.
# rancher_hostname: rancher.example.com
