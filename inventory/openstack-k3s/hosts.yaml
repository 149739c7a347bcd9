# Widen a range to add nodes, and narrow it to remove them. A group's `vars` or a host's line may set any variable.
servers:
  hosts:
    k3s-server-[1:1]:

agents:
  hosts:
    k3s-agent-[1:2]:
