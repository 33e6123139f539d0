#!/bin/bash
test_description='unpack and pack'
. "$(dirname "$0")/sharness.d/setup.bash"
cluster_start

SAMPLE=$PWD
make_files tree/a "tree/sub/café" tree/skip.o
head -c 3M /dev/urandom | write_file tree/big
as_user sh -c 'ln -s a tree/link && mkdir tree/empty && chmod 750 tree/a'

for ending in tar tar.gz tar.zst tar.xz zip; do
	make="tar caf in.$ending -C $SAMPLE tree" open="tar xpf ../out.$ending"
	if [[ $ending == zip ]]; then
		make="out=\$PWD; cd $SAMPLE && zip -qry \$out/in.zip tree" open="unzip -q ../out.zip"
	fi
	test_expect_success "a tree that is unpacked from a $ending and packed again is unchanged" '
		new_workdir &&
		as_user env LC_ALL=C.UTF-8 sh -c "$make" &&
		run_job --stage-in=in.$ending:data:unpack --stage-out=tree:out.$ending:pack \
			--wrap "ls >&2; mv data/tree ." &&
		job_ended COMPLETED 0:0 &&
		files_are . in.$ending out.$ending &&
		has_line "returned 5 files" "$OUT" &&
		same "$(grep -c returned "$OUT")" 1 &&
		as_user mkdir check &&
		(cd check && as_user env LC_ALL=C.UTF-8 $open) &&
		same_tree "$SAMPLE/tree" check/tree
	'
done

test_expect_success 'excluded members are not unpacked, and only changed members return' '
	new_workdir &&
	as_user cp -a "$SAMPLE/tree" . &&
	as_user ln tree/big tree/twin &&
	as_user tar czf in.tgz tree &&
	rm -r tree &&
	run_job --stage-in=in.tgz::unpack --stage-exclude="*.o" \
		--wrap "echo more >>tree/a; ls tree >listed" &&
	files_are . in.tgz tree/a listed &&
	file_is listed a big empty link sub twin
'

test_expect_success 'no member lands outside the scratch, by its name or through a link' '
	new_workdir &&
	make_files real/x &&
	as_user mkdir target &&
	up=$(printf "../%.0s" {1..20}) &&
	as_user tar cPf dots.tar --transform "s|^real|$up${PWD#/}/target|" real/x &&
	as_user ln -s "$PWD/target" door &&
	as_user tar cf link.tar door --transform "s|^real|door|" real/x &&
	as_user tar cPf absolute.tar --transform "s|^real|$PWD/target|" real/x &&
	for archive in dots link; do
		run_job --stage-in=$archive.tar::unpack --wrap true &&
		job_ended FAILED 66:0 || return 1
	done &&
	run_job --stage-in=absolute.tar::unpack --wrap "cat .$PWD/target/x" &&
	job_ended COMPLETED 0:0 &&
	files_are target
'

test_expect_success 'a damaged archive fails the job before it runs' '
	new_workdir &&
	tar cz -C "$SAMPLE" tree | head -c 1M | write_file short.tgz &&
	make_files text &&
	for archive in short.tgz text; do
		run_job --stage-in=$archive::unpack --wrap "echo ran" &&
		job_ended FAILED 66:0 &&
		has_no_line "^ran" "$OUT" &&
		has_line "cannot unpack $PWD/$archive" "$OUT" || return 1
	done
'

test_expect_success 'unpack+cache unpacks once a node, and again when the archive changes' '
	new_workdir &&
	as_user tar czf in.tgz -C "$SAMPLE" tree &&
	job() { run_job -w n1 --stage-in=in.tgz::unpack+cache --wrap "stat -c %i tree/a; ls tree"; } &&
	job &&
	first=$(sed -n 2p "$OUT") &&
	has_line "^[0-9]+$" <(echo "$first") &&
	job &&
	same "$(sed -n 2p "$OUT")" "$first" &&
	has_line "5 files .* from the node.s cache" "$OUT" &&
	as_user tar czf in.tgz -C "$SAMPLE" tree/a &&
	job &&
	job_ended COMPLETED 0:0 &&
	has_line "^a$" "$OUT" &&
	has_no_line ^big "$OUT" &&
	files_are . in.tgz
'

test_expect_success 'several patterns can share one archive, which sets an older one aside' '
	new_workdir &&
	make_files out.tar &&
	run_job --stage-chdir=yes --stage-out="*.log:out.tar:pack,d:out.tar:pack" \
		--wrap "mkdir d; touch 1.log 2.log d/x junk" &&
	same "$(tar tf out.tar | sort | xargs)" "1.log 2.log d/ d/x" &&
	file_is "replaced-$JOB/out.tar" out.tar &&
	has_line "deleted 1 new file" "$OUT"
'

test_expect_success 'pack is refused unless the destination is named as an archive' '
	job_is_refused "needs a destination that ends in .tar" --stage-out=d:out.rar:pack --wrap true
'

test_done
