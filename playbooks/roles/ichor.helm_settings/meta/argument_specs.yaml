argument_specs:
  main:
    short_description: Helm and the Kubernetes API
    options:
      helm_path:
        type: str
        description: The Helm program. Unset, it is sought on PATH and then downloaded.
      helm_charts_mirror:
        type: str
        description: A URL from which `HOST/PATH` of every chart is fetched instead.
      kubeconfig_file:
        type: str
        description: The kubeconfig with which charts are installed. Unset, it is the one in the secrets folder.
      kubeconfig_context:
        type: str
        description: A context of that file. Unset, it is the file's current one.
