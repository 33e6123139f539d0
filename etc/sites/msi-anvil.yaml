# An example for a cluster like those of the Minnesota Supercomputing Institute, or Purdue's Anvil.
# It is drawn from public user guides, and is not that site's own configuration. Check the paths
# and names, copy it beside slurm.conf as stagehand.yaml, and run "stagehand policy install".

scratch:
  roots: [/scratch.local]
  # Anyone in a group can fill its quota, so results need somewhere else to go.
  rescue_dir: /scratch.global/%u/rescued/%j

policy:
  partitions:
    shared:
      memory: {max_per_node: 230G, overflow_partition: highmem}
    v100: {gpu: {required: true}}
    a100-4: {gpu: {required: true}}
