talos_patches: []
helm_releases: []
