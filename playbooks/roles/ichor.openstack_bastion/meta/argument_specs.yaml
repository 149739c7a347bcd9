argument_specs:
  main:
    short_description: The bastion
    options:
      bastion_arch:
        type: str
        description: The architecture of the bastion's programs, such as `arm64`. Unset, it is `amd64`.
      kubectl_mirror:
        type: str
        description: Where the bastion gets kubectl. Unset, it is `https://dl.k8s.io/release`.
      talosctl_mirror:
        type: str
        description: Where the bastion gets talosctl. Unset, it is Talos's releases on GitHub.
