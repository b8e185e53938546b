# The config to sweep over the files in tasks/. It leaves every setting of the agent at its default.
train: {threads: 1, device: cpu}
