# Widen a range to add nodes, and narrow it to remove them. A group's `vars` or a host's line may set any variable.
bastion:
  hosts:
    talos-bastion:

controlplane:
  hosts:
    talos-cp-[1:3]:

workers:
  hosts:
    talos-worker-[1:3]:
