argument_specs:
  main:
    short_description: SSH
    options:
      ansible_user:
        type: str
        description: The account that ichor logs in to. It needs sudo.
      ansible_port:
        type: int
        description: The port of sshd, if it is not 22.
      ansible_ssh_private_key_file:
        type: str
        description: A key to log in with. ichor makes one of its own, so this is rarely needed.
      ansible_ssh_common_args:
        type: str
        description: Options as for `ssh`, such as `-J jump.example.com`.
      ansible_ssh_timeout:
        type: int
        description: Seconds to wait for sshd to answer. Unset, it is 10.
      ansible_become_password:
        type: str
        description: The password for sudo, if it asks for one.
      ssh_known_hosts_file:
        type: str
        description: Where the machines' host keys are kept. Unset, it is `known_hosts` in the secrets folder.
