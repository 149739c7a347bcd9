# Widen a range to add nodes, and narrow it to remove them. Any variable of group_vars/ can be set here too.
servers:
  hosts:
    k3s-server-[1:1]:

agents:
  hosts:
    k3s-agent-[1:2]:
