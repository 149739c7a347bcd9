argument_specs:
  main:
    short_description: CloudStack
    options:
      cloudstack_url:
        type: str
        description: >-
          The API, such as `https://cloud.example.com/client/api`. Unset, it and the keys come from `CLOUDSTACK_*` or
          from `cloudstack.ini`.
      cloudstack_api_key:
        type: str
        description: The account's API key.
      cloudstack_secret_key:
        type: str
        description: Its secret key. Keep it in Vault or in the environment.
      cloudstack_profile:
        type: str
        description: The section of `cloudstack.ini`. Unset, it is `cloudstack`.
      cloudstack_project:
        type: str
        description: The project to act in, by name or id.
      cloudstack_ca_file:
        type: str
        description: A file with the private authority that signed the API's certificate.
      cloudstack_fingerprint:
        type: str
        description: The fingerprint of the one certificate to accept. The error for an untrusted one prints it.
      cloudstack_insecure:
        type: bool
        description: Accepts any certificate.
      cloudstack_zone:
        type: str
        description: The zone, by name or id. It must have security groups. Unset, it comes from `CLOUDSTACK_ZONE`.
      admin_cidrs:
        type: list
        description: >-
          A list of the networks that may ping the instance and reach its ports 22, 80, 443 and 6443. It must be set,
          and include the machine that runs ichor.
      instance_offering:
        type: str
        description: The compute offering, by name or id. Rancher wants 4 CPUs and 8 GB or more.
      instance_template:
        type: str
        description: The template, by name or id.
      instance_networks:
        type: list
        description: The instance's networks, by name or id.
      instance_root_disk:
        type: raw
        description: The size of the root disk, such as `20G`. It can grow.
      instance_overrides:
        type: raw
        description: >-
          A mapping that is merged into the parameters of `cloudstack.ensure-instance`, such as `cores` and `memory` for
          a custom offering.
