# Add a line to add a node, and take it out to remove the node. A group's `vars` or a host's line may set any variable.
controlplane:
  hosts:
    talos-01: { vmid: 100 }
    talos-02: { vmid: 200 }
    talos-03: { vmid: 300 }

# While there are no workers, the control planes take the workloads.
workers:
  hosts:
    # worker-01: { vmid: 400, vm_memory: 16G }
