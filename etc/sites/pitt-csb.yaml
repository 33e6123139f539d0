# An example for a cluster like that of Pitt's Department of Computational and Systems Biology.
# It is drawn from public user guides, and is not that site's own configuration. Check the paths
# and names, copy it beside slurm.conf as stagehand.yaml, and run "stagehand policy install".

scratch:
  roots: [/scr]

transfer:
  # At most 20 jobs move large files at once. Every node must see the directory.
  slots: 20
  slots_dir: /shared/stagehand/slots

# The GPUs are untyped GRES. Node features such as gtx1080Ti, TitanV and A100 identify them.
gpu:
  check: warn

policy:
  array: {action: fix, max_running_gpu: 20, max_running_staging: 20}
  memory: {action: warn}
  # Interactive jobs are for debugging. The guide gives no figure.
  interactive: {max_time: 4h}
  nodelist: {action: warn}
  partitions:
    any_gpu: {preemptible: true, time: {max: 24h}}
