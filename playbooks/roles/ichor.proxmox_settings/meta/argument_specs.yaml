argument_specs:
  main:
    short_description: Proxmox
    options:
      proxmox_url:
        type: str
        description: >-
          The node's API, such as `https://192.0.2.2:8006`. Unset, it comes from `PM_API_URL`, `PROXMOX_VE_ENDPOINT` or
          `PROXMOX_URL`, and so do the logins from their like.
      proxmox_username:
        type: str
        description: >-
          An admin with its realm, such as `root@pam`. It is needed only to make or change ichor's role and token.
      proxmox_password:
        type: str
        description: That admin's password. Keep it in Vault or in the environment.
      proxmox_token_id:
        type: str
        description: An API token of your own, as `user@realm!name`.
      proxmox_token_secret:
        type: str
        description: That token's secret.
      proxmox_ssh:
        type: str
        description: An admin login over SSH in place of a password, such as `root@192.0.2.2`.
      proxmox_fingerprint:
        type: str
        description: The SHA-256 fingerprint of a self-signed certificate. The first run prints it.
      proxmox_ca_file:
        type: str
        description: A file with the authority that signed the node's certificate.
      proxmox_insecure:
        type: bool
        description: Accepts any certificate.
