dependencies: [ichor.common_settings]
