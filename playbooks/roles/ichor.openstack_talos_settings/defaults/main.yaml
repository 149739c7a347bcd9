# Clusters are built from these, so a value that was released never changes.
talos_extensions: []
talos_image_format: raw
