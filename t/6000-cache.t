#!/bin/bash
test_description='The cache'
. "$(dirname "$0")/sharness.d/setup.bash"
nfs_start_or_skip --root-squash
cluster_start

new_nfs_workdir
DISK=$PWD/data DATA=$ON_NFS/data
for name in a b sub/c; do head -c 100000 /dev/urandom | write_file "$DISK/$name"; done

cached() { run_job -w n1 --stage-in="${SOURCE:-$DATA}::cache" "${@:2}" --wrap "$1"; }
sums() { (cd "$1" && md5sum a b sub/c); }
sees_the_source() {
	new_workdir && cached "cd data && md5sum a b sub/c >\$STAGE_DIR/sums" &&
		sums "$DISK" | diff - sums
}
has_opened() { ! test_have_prereq SIMULATED || same "$(counted open)" "$1"; }
# Attributes are cached for a second, as on NFS.
change() {
	"$@" && wait_until eval "[[ \$(as_user stat -c %z%y $DATA/a) == \$(stat -c %z%y $DISK/a) ]]"
}
entries() {
	find {"$CLUSTER/scr/n1","$SANDBOX/small"}/.stagehand/cache -mindepth 2 -maxdepth 2 2>/dev/null |
		wc -l
}
pause="echo ready; until [ -e $SANDBOX/go ]; do sleep 0.1; done"

test_expect_success 'twenty array tasks on a node read the source once' '
	new_workdir &&
	cached "md5sum data/a data/b data/sub/c >sums.\$SLURM_ARRAY_TASK_ID" --array=1-20 &&
	job_ended COMPLETED 0:0 &&
	has_opened 3 && same "$(cat sums.* | sort -u | wc -l)" 3 &&
	files_are . sums.{1..20}
'

test_expect_success 'a job whose input is cached reads no file of the source, and says so' '
	sees_the_source &&
	has_opened 3 &&
	has_line "3 files .* came from the node.s cache" "$OUT"
'

test_expect_success 'only what changed is fetched, even if its size and time are the same' '
	touch -r "$DISK/a" was &&
	change eval "head -c 100000 /dev/urandom >$DISK/a && touch -r was $DISK/a" &&
	sees_the_source &&
	has_opened 4
'

test_expect_success 'a job that follows a refresh of the cache fetches nothing' '
	sees_the_source && has_opened 4
'

test_expect_success 'files that come and go at the source do so in the cache' '
	make_files "$DISK/extra" && cached "ls data >listed" && file_is listed a b extra sub &&
	rm "$DISK/extra" && cached "ls data >later" && file_is later a b sub
'

test_expect_success 'a cached input is read-only' '
	new_workdir &&
	cached "echo x >data/a || echo x >data/new" &&
	job_ended FAILED &&
	has_line "data/a: Permission denied" "$OUT" && has_line "data/new: Permission denied" "$OUT" &&
	files_are .
'

test_expect_success 'what a job changes in the cache by force is fetched again' '
	new_workdir &&
	cached "set -e; chmod u+w data/b data/; touch -r data/b \$TMPDIR/t
		yes | head -c 100000 >data/b; touch -r \$TMPDIR/t data/b; touch data/new" &&
	job_ended COMPLETED &&
	files_are . &&
	sees_the_source &&
	cached "ls data >listed" && file_is listed a b sub
'

test_expect_success 'a running job keeps its version while another refreshes the entry' '
	new_workdir && sums "$DISK" >"$SANDBOX/before" &&
	submit -w n1 --stage-in="$DATA::cache" \
		--wrap "$pause; cd data; md5sum a b sub/c >\$STAGE_DIR/sums" &&
	wait_for_line ^ready && first=$JOB first_dir=$PWD &&
	change eval "echo more >>$DISK/a" &&
	sees_the_source &&
	touch "$SANDBOX/go" && wait_job "$first" &&
	diff "$SANDBOX/before" "$first_dir/sums"
'

test_expect_success 'another user gets a cache entry of their own' '
	before=$(! test_have_prereq SIMULATED || counted open) && chmod 755 "${DISK%/*}" &&
	TEST_USER=bob sees_the_source &&
	has_opened $((before + 3))
'

test_expect_success "a user cannot list another's cache entries" '
	hers=$CLUSTER/scr/n1/.stagehand/cache/$(id -u alice) && test -d "$hers" &&
	TEST_USER=bob test_must_fail as_user ls "$hers" 2>said && has_line "Permission denied" said
'

test_expect_success 'patterns and single files can be cached beside plain inputs' '
	new_workdir && make_files set/{1,2}.dat set/plain &&
	run_job --stage-in="set/*.dat::cache,set/plain,set/1.dat:one:cache" \
		--wrap "cat set/* one >got; touch set/new" &&
	file_is got set/1.dat set/2.dat set/plain set/1.dat &&
	files_are . set/{1.dat,2.dat,plain,new} got
'

test_expect_success 'at max_size the least recently used entries go, but none in use' '
	rm -rf "$CLUSTER"/scr/n?/.stagehand/cache "$SANDBOX/go" &&
	default_config && echo "cache: {max_size: 250K}" >>"$CLUSTER/stagehand.yaml" &&
	new_workdir &&
	submit -w n1 --stage-in="$DATA/a::cache" --wrap "$pause; wc -c a" &&
	wait_for_line ^ready && first=$JOB &&
	SOURCE=$DATA/b cached true && SOURCE=$DATA/sub/c cached true &&
	same "$(entries)" 2 &&
	touch "$SANDBOX/go" && wait_job "$first" && JOB=$first job_ended COMPLETED &&
	SOURCE=$DATA/sub/c cached true && has_line "from the node.s cache" "$OUT" &&
	SOURCE=$DATA/b cached true && job_ended COMPLETED && has_no_line "from the node.s cache" "$OUT"
'

test_expect_success "cache entries go for another user's job only if it then fits" '
	rm -r "$CLUSTER"/scr/n1/.stagehand/cache &&
	mkdir "$SANDBOX/small" && mount -t tmpfs -o size=8m tmpfs "$SANDBOX/small" &&
	use_config <<<"{scratch: {roots: [$SANDBOX/small]}, cache: {max_size: 100%}}" &&
	new_workdir && head -c 5M /dev/urandom | write_file big &&
	SOURCE=$PWD/big cached true &&
	TEST_USER=bob new_workdir && head -c 5M /dev/urandom | TEST_USER=bob write_file big &&
	TEST_USER=bob run_job -w n1 --stage-scratch=1G --wrap true && job_ended FAILED 66:0 &&
	same "$(entries)" 1 &&
	TEST_USER=bob run_job -w n1 --stage-in=big --wrap true && job_ended COMPLETED &&
	same "$(entries)" 0
'

test_expect_success 'no node is drained' '
	no_node_is_drained
'

test_done
