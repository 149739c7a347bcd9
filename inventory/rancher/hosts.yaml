# rancher.yaml talks only to the cluster's API, so it needs no machines.
all:
  hosts:
    localhost: { ansible_connection: local }
