# Clusters are built from these, so a value that was released never changes.
instance_offering: Large Instance
instance_template: Ubuntu 24.04
instance_root_disk: 20G
