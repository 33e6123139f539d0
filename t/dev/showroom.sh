# shellcheck shell=bash
# The cluster of ./dev demo and ./dev shell: plugin and policy installed, and a job to try them on.
. t/dev/common.sh

if [[ -z ${SANDBOX-} ]]; then
  need_root
  t/dev/packages build cluster
  t/dev/build
  make -C "$STAGEHAND_BUILD" --no-print-directory --silent t/tools/slowfs
  exec t/tools/sandbox "$0"
fi

SOURCE_DIR=$PWD
PATH=$SANDBOX/bin:$PATH
. t/sharness.d/cluster.sh
. t/sharness.d/users.sh
. t/sharness.d/jobs.sh
. t/sharness.d/slowfs.sh

echo "Starting a private Slurm cluster in $CLUSTER: n1 has two V100s and n2 two A100s (dummies)."
cd "$SANDBOX/home/alice" || exit
# The policy is made from a running cluster, and slurmctld loads it at its next start.
cluster_start
stagehand policy install
cluster_stop
cluster_start

# Without FUSE, the file server is a plain directory.
nfs_start --latency-us 500 2>/dev/null || mount --bind "$NFS_DISK" "$NFS"
write_file vision/train.py <"$SOURCE_DIR/t/tools/image_folder.py"
as_user python3 vision/train.py make "$NFS_DISK/images" 3000
write_script vision/train.sh <<SCRIPT
#SBATCH --mem=1G --nodelist=n1
python3 train.py train $NFS/images
SCRIPT

make_files amber/{a_md3.in,a.prmtop,a_md2.rst,a.inpcrd}
cd amber || exit
write_script md3.sh <<'SCRIPT'
#SBATCH --gres=gpu:1 --mem=1G
#SBATCH --stage-in=*.in,*.prmtop,*_md2.rst,*.inpcrd
pmemd.cuda -O -i a_md3.in -p a.prmtop -c a_md2.rst -r a_md3.rst -x a_md3.nc
SCRIPT
install "$SOURCE_DIR/t/tools/fake-pmemd" "$CLUSTER/bin/pmemd.cuda"
