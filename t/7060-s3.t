#!/bin/bash
test_description='Inputs and results in S3'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

mkdir "$SANDBOX/s3"
cat >"$SANDBOX/s3/users.json" <<'JSON'
{"identities": [{"name": "alice", "credentials": [{"accessKey": "key", "secretKey": "secret"}],
  "actions": ["Admin", "Read", "Write", "List"]}]}
JSON
(cd "$SANDBOX/s3" && exec "$STAGEHAND_SEAWEEDFS/bin/weed" server -dir=. -ip=127.0.0.1 \
	-ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=50 \
	-s3 -s3.config=users.json) &>"$SANDBOX/s3/log" 3>&- 4>&- 5>&- &
printf '%s\r\n' '[default]' 'access_key = key' 'secret_key = secret' 'host_base = 127.0.0.1:8333' \
	'host_bucket = 127.0.0.1:8333' 'use_https = False' | write_file ~alice/.s3cfg

s3() { as_user s3cmd --quiet --force "$@"; }
object() { as_user s3cmd --quiet get "s3://lab/$1" -; }
objects() { as_user s3cmd ls -r "s3://lab/$1" | sed 's|.*s3://lab/||' | xargs; }
wait_until eval '(exec 3<>/dev/tcp/127.0.0.1/8333) 2>/dev/null && s3 mb s3://lab' ||
	bail_out "no S3 server"
make_files data/{a.txt,b.txt,sub/c.dat}
as_user tar czf data.tgz data
s3 put -r data data.tgz s3://lab/

test_expect_success 'an object, a prefix and a pattern are staged with the keys in ~/.s3cfg' '
	new_workdir &&
	run_job --stage-in="s3://lab/data,s3://lab/data/a.txt:one,s3://lab/data/*.txt:texts/" \
		--wrap "cat data/sub/c.dat one texts/* >got" &&
	files_are . got &&
	test ! -e data &&
	file_is got data/sub/c.dat data/a.txt data/a.txt data/b.txt
'

test_expect_success 'a missing object fails the job' '
	run_job --stage-in=s3://lab/absent --wrap true &&
	job_ended FAILED 66:0 &&
	has_line "s3://lab/absent. matches nothing" "$OUT"
'

test_expect_success 'a missing object that is optional does not fail the job' '
	run_job --stage-in=s3://lab/absent::optional --wrap true &&
	job_ended COMPLETED 0:0
'

test_expect_success 'objects can be unpacked, and cached until they change' '
	new_workdir &&
	inputs=s3://lab/data.tgz:t:unpack,s3://lab/data:c:cache &&
	job() { run_job -w n1 --stage-in=$inputs --wrap "cat t/data/a.txt c/b.txt"; } &&
	job &&
	has_line ^data/a.txt "$OUT" &&
	has_line ^data/b.txt "$OUT" &&
	job &&
	has_line "3 files .* from the node.s cache" "$OUT" &&
	write_file b.txt <<<changed &&
	s3 put b.txt s3://lab/data/ &&
	job &&
	has_line ^changed "$OUT" &&
	has_line "2 files .* from the node.s cache" "$OUT"
'

test_expect_success 'results are uploaded, also by the epilog, and an older object is kept' '
	new_workdir &&
	make_files old &&
	s3 put old s3://lab/run/out/x &&
	results=out:s3://lab/run/,out/x:s3://lab/run/renamed,out:s3://lab/run/all.tgz:pack &&
	run_job --stage-chdir=yes --stage-out=$results \
		--wrap "mkdir -p out/d; echo new | tee out/x out/d/y; kill -KILL \$PPID" &&
	same "$(objects run/)" \
		"run/all.tgz run/out/d/y run/out/x run/out/x.replaced-$JOB run/renamed" &&
	same "$(object run/out/x) $(object "run/out/x.replaced-$JOB")" "new old" &&
	same "$(object run/all.tgz | tar xzO out/d/y)" new &&
	files_are . old
'

test_expect_success 'S3 keys in the environment serve a user who has no ~/.s3cfg' '
	TEST_USER=bob new_workdir &&
	AWS_ACCESS_KEY_ID=key AWS_SECRET_ACCESS_KEY=secret \
		AWS_ENDPOINT_URL=http://127.0.0.1:8333 TEST_USER=bob \
		run_job --stage-chdir=yes --stage-out=x:s3://lab/bob/ --wrap "echo his >x" &&
	same "$(object bob/x)" his
'

test_expect_success 'a failed upload is held like any other result' '
	new_workdir &&
	sed -i s/=.secret/=\ wrong/ ~alice/.s3cfg &&
	run_job -w n1 --stage-chdir=yes --stage-out=x:s3://lab/late/ --wrap "echo precious >x" &&
	job_ended FAILED 74:0 &&
	has_line "error: cannot copy .* to s3://lab/late" "$OUT" &&
	has_line "held on n1" "$OUT" &&
	sed -i s/=.wrong/=\ secret/ ~alice/.s3cfg &&
	as_user stagehand recover "$JOB" &&
	same "$(object late/x)" precious
'

test_done
