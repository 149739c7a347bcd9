# Widen a range to add nodes, and narrow it to remove them. Addresses are counted up from each group's ip_base.
# A group's `vars` or a host's line may set any variable.
servers:
  vars: { ip_base: 192.0.2.20/24 }
  hosts:
    kubernetes-master-[0:0]:

agents:
  children:
    workers:
      vars: { ip_base: 192.0.2.30/24 }
      hosts:
        kubernetes-node-[0:1]:
    storage:
      vars: { ip_base: 192.0.2.40/24 }
      hosts:
        storage-node-[0:0]:
