dependencies: [ichor.openstack_settings, ichor.talos_common]
