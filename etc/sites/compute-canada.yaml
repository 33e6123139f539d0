# An example for a cluster like those of Compute Canada, now the Digital Research Alliance.
# It is drawn from public user guides, and is not that site's own configuration. Check the paths
# and names, copy it beside slurm.conf as stagehand.yaml, and run "stagehand policy install".

scratch:
  roots: [/localscratch]
  # Scripts expect a $SLURM_TMPDIR without asking for one.
  always: true
  rescue_dir: /scratch/%u/rescued/%j
