# An example for a cluster like Hábrók, at the University of Groningen.
# It is drawn from public user guides, and is not that site's own configuration. Check the paths
# and names, copy it beside slurm.conf as stagehand.yaml, and run "stagehand policy install".

scratch:
  # Each job already has a $TMPDIR on the node's disk, which the site wipes afterwards.
  roots: [$TMPDIR]
  # Records and undelivered results must outlive that.
  state_dir: /local/stagehand
  rescue_dir: /scratch/%u/rescued/%j

policy:
  gpu: {default_partition: gpu}
  partitions:
    gpu: {gpu: {required: true}}
