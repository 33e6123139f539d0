# Settings of slurm-stagehand; see stagehand.yaml(5). Copy this file beside slurm.conf.
# The values that are set are the defaults. Those that are commented out are examples.

scratch:
  # A job's directory is made in the first of these that works on its node. %n is the node's name.
  # $TMPDIR stands for the job's own, or else for /var/tmp, or a /tmp with a disk of its own.
  roots: [/scr, $TMPDIR]
  # Whether jobs with no --stage-* option get a scratch too, as their $TMPDIR.
  always: false
  # A counted GRES by which Slurm reserves the size in --stage-scratch=SIZE. It needs the policy.
  # gres: lscratch
  # While only some nodes have the plugin: their feature. It needs the policy too.
  # feature: stagehand
  # Whether that size is also a limit. It needs project quotas.
  limit: false
  # Where a $TMPDIR root keeps its records and undelivered results.
  state_dir: /var/lib/stagehand
  # Where results go, as their user, if their destination fails. Otherwise they are held on the node.
  # rescue_dir: /scratch/%u/rescued/%j
  # Held results stay until a job needs their room, and at least 7 days after their owner was told.
  # With this, "stagehand gc" deletes them after a fixed time instead. With "never", nothing does.
  # keep_held: 14d

stage:
  # How much of a directory --stage copies.
  max_files: 20000
  max_size: 2G
  # Below these, jobs may cache other people's data and environments. List no homes,
  # and nothing that a setuid program reads.
  # shared: [/projects]
  # The same, and you promise to touch a tree's top directory whenever you change the tree.
  # sealed: [/datasets, /apps]

transfer:
  threads: auto
  # Large transfers at once. Without slots_dir (shared, mode 1777), on each node.
  slots: 20
  # slots_dir: /shared/stagehand/slots
  slot_wait: 30m
  large: 1G
  # Bytes a second, for each transfer.
  # bandwidth: 500M
  # How long a job waits for the results of the job before it in a chain. Then it fails.
  chain_wait: 30m
  # How long the epilog may copy before it holds the rest and frees the node.
  # With a rescue_dir, the last quarter is for copying there.
  epilog_limit: 10m

cache:
  max_size: 50%

gpu:
  # What happens when a job's GPU cannot run its software: off, warn or fail.
  check: warn
  # GPUs whose names in Slurm do not tell what they are.
  # types:
  #   rtx6000: {arch: sm_75, memory: 24G}

receipt:
  # Whether jobs that have a scratch only through scratch.always get one too.
  plain_jobs: false
  # A shorter run gets no advice on its GPUs, CPUs or time.
  advise_after: 10m
  # A job is warned once when all its GPUs have been idle for this long.
  idle_gpus: 30m

# See stagehand-policy(8). Run "stagehand policy install" after each change here.
policy:
  # With "warn", every rule only says what it would do. Each rule can have its own mode too.
  mode: enforce
  array:
    action: fix
    max_running_gpu: 20
    max_running_staging: 20
    # max_running: 500
  memory:
    # For a job that asks for no memory. "fix" gives it the default.
    action: warn
    # default: 4G
  # time: {default: 1h, max: 7d}
  # interactive: {max_time: 8h}
  # gpu: {default_partition: any_gpu, max_cpus_per_gpu: 16}
  exempt:
    users: [root]
  # by_qos: {long: {time: {max: 14d}}}
  # by_account: {physics: {gpu: {max_per_job: 8}}}
  # rules: [/etc/slurm/rules.lua]
  # site_script: /etc/slurm/job_submit.site.lua
  # partitions:
  #   any_gpu: {preemptible: true, time: {max: 24h}, gpu: {required: true}}
  #   dgx2: {accounts: [eecs], gpu: {max_per_job: 4}}
  #   shared:
  #     memory: {max_per_node: 230G, overflow_partition: highmem}
