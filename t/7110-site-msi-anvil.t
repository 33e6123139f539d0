#!/bin/bash
test_description='A cluster like MSI and Anvil: partition lists, memory, quotas, MPI; and PBS Pro'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start --root-squash && test_set_prereq FUSE
# PMIx needs a different temporary directory on each node.
install -d -m 1777 "$SANDBOX"/tmp/{c1,c2,big,v1,a1}
site_start msi-anvil "TmpFS=$SANDBOX/tmp/%n" 'NodeName=c1' 'NodeName=c2' \
	'NodeName=big RealMemory=2000000' 'NodeName=v1 Gres=gpu:v100:2' 'NodeName=a1 Gres=gpu:a100:4' \
	'PartitionName=shared Nodes=c1,c2 Default=YES' 'PartitionName=highmem Nodes=big' \
	'PartitionName=agsmall Nodes=c1' 'PartitionName=aglarge Nodes=c1,c2' \
	'PartitionName=ag2tb Nodes=big' 'PartitionName=v100 Nodes=v1' 'PartitionName=a100-4 Nodes=a1'

test_expect_success 'the msi-anvil profile installs without a warning, and passes doctor' '
	site_policy_installs
'

test_expect_success 'a profile that was saved on Windows gives the same policy' '
	printf "\357\273\277" >windows.yaml &&
	sed "s/true/Yes/; s/230G/230gb/; s/$/\r/" "$CLUSTER/stagehand.yaml" >>windows.yaml &&
	cp "$CLUSTER/stagehand.yaml" site.yaml &&
	stagehand --config site.yaml policy install --output unix.lua &&
	cp windows.yaml site.yaml &&
	stagehand --config site.yaml policy install --output windows.lua &&
	diff <(tail -n +3 unix.lua) <(tail -n +3 windows.lua)
'

test_expect_success '--mem=256gb finds the one partition of a list that has such a node' '
	new_workdir &&
	run_job -p agsmall,aglarge,ag2tb --mem=256gb --wrap "printenv SLURM_JOB_PARTITION" &&
	file_is "$OUT" ag2tb
'

test_expect_success 'a job leaves shared for highmem only if it asks for more than 230G' '
	new_workdir &&
	make_files input &&
	run_job -p shared --mem=256gb --stage-in=input --wrap "pwd >where" &&
	same "$(job_field Partition)" highmem &&
	came_from_scratch where &&
	submit_held -p shared --mem=230G --wrap true &&
	same "$(job_field Partition)" shared
'

test_expect_success 'a login shell and source activate work, unstaged and staged' '
	new_workdir &&
	conda_environment ml sm_80 &&
	write_file where.py <<-\EOF &&
		import os, torch
		print(os.getcwd(), file=open(os.environ["SLURM_JOB_ID"], "w"))
	EOF
	write_file job.sh <<-EOF &&
		#!/bin/bash -l
		#SBATCH --mem=4gb
		PATH=\$PATH:$CLUSTER/bin
		source activate ml
		python where.py
	EOF
	run_job -p a100-4 --gres=gpu:a100:1 job.sh &&
	file_is "$JOB" "$PWD" &&
	has_no_line stagehand: "$OUT" &&
	run_job -p a100-4 --gpus-per-node=1 --stage-in=where.py job.sh &&
	came_from_scratch "$JOB"
'

test_expect_success 'a conda environment that is built for the A100 is warned of on a V100' '
	run_job -p v100 --gpus-per-node=1 job.sh &&
	has_line "warning: .*V100.*too old" "$OUT"
'

test_expect_success 'a GPU partition refuses a job that asks for no GPU' '
	job_is_refused gpu.required -p v100 job.sh
'

test_expect_success 'sbatch refuses a script with CRLF line ends, and names them' '
	printf "#!/bin/bash\r\n#SBATCH --stage-in=where.py\r\ntrue\r\n" | write_file windows.sh &&
	job_is_refused "DOS line breaks" windows.sh
'

test_expect_success 'stagehand plan names the CRLF line ends of a script, and reads its inputs' '
	test_expect_code 1 as_user stagehand plan windows.sh >shown 2>&1 &&
	has_line CRLF shown &&
	has_line where.py shown
'

test_expect_success 'srun --pty bash works, unstaged and staged' '
	new_workdir &&
	make_files input &&
	at_terminal "srun --pty bash" <<<"pwd >plain; exit" &&
	file_is plain "$PWD" &&
	at_terminal "srun --stage-in=input --pty bash" \
		<<<"test -t 0 && test -f input && pwd >staged; exit" &&
	came_from_scratch staged
'

test_expect_success FUSE 'results that a full group quota refuses are rescued' '
	new_nfs_workdir &&
	make_files input &&
	fault quota 1000 &&
	test_when_finished end_faults &&
	run_job -D "$ON_NFS" -o "$SANDBOX/home/alice/quota.out" --stage-in=input \
		--wrap "head -c 1M /dev/zero >result" &&
	job_ended FAILED 74:0 &&
	files_are . input &&
	same "$(wc -c <"$SITE_DISK/scratch.global/alice/rescued/$JOB/result")" 1048576 &&
	has_line "rescued/$JOB" "$SANDBOX/home/alice/quota.out"
'

! srun --mpi=list 2>&1 | grep -q pmix || test_set_prereq PMIX

test_expect_success PMIX 'mpi.sh runs every Open MPI rank in the scratch of its node' '
	new_workdir &&
	copy_example mpi.sh &&
	write_file mesh.dat <<<10 &&
	mpicc -o solver -x c - <<-\EOF &&
		#include <mpi.h>
		#include <stdio.h>
		#include <unistd.h>
		int main(int argc, char **argv) {
		  int rank, cells, total;
		  char name[32], directory[4096];
		  MPI_Init(&argc, &argv);
		  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
		  if (fscanf(fopen(argv[1], "r"), "%d", &cells) != 1) return 1;
		  MPI_Allreduce(&cells, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		  sprintf(name, "rank%d", rank);
		  fprintf(fopen(name, "w"), "%d %s\n", total, getcwd(directory, sizeof directory));
		  return MPI_Finalize();
		}
	EOF
	OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo run_job mpi.sh &&
	job_ended COMPLETED 0:0 &&
	cat rank{0..3} >ranks &&
	file_is ranks "40 $CLUSTER/scr/"{c1,c1,c2,c2}"/$JOB"
'

# As PBS Pro starts a job: in the home directory, with a $TMPDIR, and with no Slurm to ask.
pbs_job() {
	as_user env -C "$SANDBOX/home/alice" SLURM_CONF="$SANDBOX/absent/slurm.conf" \
		PBS_JOBID=4242.desched1 PBS_O_WORKDIR="$PWD" TMPDIR="$SANDBOX/pbs" "$@"
}

test_expect_success 'under PBS Pro, run stages from PBS_O_WORKDIR and keeps the exit code' '
	new_workdir &&
	make_files input &&
	install -d -o alice "$SANDBOX/pbs" &&
	test_expect_code 3 pbs_job stagehand run --stage-in=input -- sh -c \
		"cp input result; pwd >where; exit 3" &&
	file_is result input &&
	has_line 4242 where &&
	wait_until test ! -e "$(cat where)"
'

test_expect_success 'the jobs leave no drained node, no scratch and no failed rule' '
	site_is_healthy
'

test_done
