dependencies: [ichor.openstack_settings]
