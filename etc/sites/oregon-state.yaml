# An example for a cluster like that of Oregon State's College of Engineering.
# It is drawn from public user guides, and is not that site's own configuration. Check the paths
# and names, copy it beside slurm.conf as stagehand.yaml, and run "stagehand policy install".

scratch:
  roots: [/scratch]
  # A home holds 15 GB. What does not fit waits on the node for "stagehand recover".
  keep_held: 14d

gpu:
  types:
    # Cards of several generations share this name. These are Quadros.
    rtx6000: {arch: sm_75, memory: 24G}

policy:
  partitions:
    soundbendor:
      accounts: [soundbendor]
      time: {max: 3-00:00:00}
    dgx2:
      accounts: [eecs]
      gpu: {max_per_job: 4}
