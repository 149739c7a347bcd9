# The host's name is the instance's.
servers:
  hosts:
    rancher:
