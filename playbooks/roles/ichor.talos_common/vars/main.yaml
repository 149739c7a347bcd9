# Every talos_extensions_* and talos_patches_* variable is appended, in name order.
ichor_talos_extensions: "{{ query('vars', *(query('varnames', '^talos_extensions(_|$)') | sort)) | flatten | unique }}"
ichor_talos_patches: "{{ query('vars', *(query('varnames', '^talos_patches(_|$)') | sort)) | flatten }}"
