dependencies: [ichor.common_settings, ichor.helm_settings]
