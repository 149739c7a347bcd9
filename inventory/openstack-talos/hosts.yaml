# Widen a range to add nodes, and narrow it to remove them. Any variable of group_vars/ can be set here too.
bastion:
  hosts:
    talos-bastion:

controlplane:
  hosts:
    talos-cp-[1:3]:

workers:
  hosts:
    talos-worker-[1:3]:
