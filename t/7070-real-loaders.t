#!/bin/bash
# It needs PyTorch and Hugging Face datasets: ./dev loaders
test_description='Real data loaders give unchanged results with --stage-data and --stage-env'
. "$(dirname "$0")/sharness.d/setup.bash"
[[ -n ${STAGEHAND_LOADERS-} ]] || bail_out "run this with ./dev loaders"
nfs_start_or_skip --root-squash --latency-us 200
cluster_start
PATIENCE=600

# The environment is the site's, and the data the user's.
mkdir "$SANDBOX/apps" && cp -a "$STAGEHAND_LOADERS" "$SANDBOX/apps/torch" &&
	chmod -R a+rX "$SANDBOX/apps"
echo "stage: {shared: [$SANDBOX/apps]}" >>"$CLUSTER/stagehand.yaml"
PYTHON=$SANDBOX/apps/torch/bin/python
new_nfs_workdir
DISK=$PWD
as_user python3 - make images 1000 <"$SOURCE_DIR/t/tools/image_folder.py"
seq 3000 | jq -c '{text: "row \(.) \(. * 7919 % 1000)"}' | write_file corpus/train.jsonl
new_workdir

write_file train.py <<'PYTHON'
import hashlib, os, sys, torch, torchvision
torch.manual_seed(0)
torch.set_num_threads(1)
images = torchvision.datasets.ImageFolder(sys.argv[1], torchvision.transforms.ToTensor())
model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 90 * 90, len(images.classes)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
for epoch in range(2):
    for batch, labels in torch.utils.data.DataLoader(images, 50, shuffle=True, num_workers=4):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(batch), labels).backward()
        optimizer.step()
print("result", hashlib.sha256(model[1].weight.detach().numpy().tobytes()).hexdigest())
PYTHON
write_file tokenize_rows.py <<'PYTHON'
import hashlib, sys, datasets
data, cache = sys.argv[1] + "/train.jsonl", sys.argv[1] + "/cache"
rows = datasets.load_dataset("json", data_files=data, cache_dir=cache)["train"]
rows = rows.map(lambda row: {"length": len(row["text"])})
print("result", len(rows), hashlib.sha256(str(list(rows["length"])).encode()).hexdigest())
PYTHON
export HF_HUB_OFFLINE=1 HF_DATASETS_OFFLINE=1 HF_DATASETS_DISABLE_PROGRESS_BARS=1

# results COMMAND SBATCH_ARGUMENT...: how often the job's tasks gave each result.
results() {
	rm -f out.* && submit_script -o out.%a "${@:2}" <<<"$1" && wait_job && cat out.* >&2 &&
		job_ended COMPLETED 0:0 && grep -ho "^result.*" out.* | sort | uniq -c | xargs
}
staged() { same "$(cat out.* | grep -c "^stagehand: staged the $1 ")" "$2"; }
train="$PYTHON train.py $ON_NFS/images" tokenize="$PYTHON tokenize_rows.py $ON_NFS/corpus"

test_expect_success "PyTorch's DataLoader trains the same weights in a staged array as unstaged" '
	weights=$(results "$train") &&
	weights=${weights#1 } &&
	same "$(results "$train" -a 1-3 --stage-data="$ON_NFS/images" --stage-env)" "3 $weights" &&
	staged data 3 &&
	staged environment 3
'

test_expect_success 'PyTorch trains the same weights on two nodes, with part of its environment' '
	same "$(results "srun $train" -N2 --stage-data="$ON_NFS/images" --stage-env)" "2 $weights" &&
	staged data 1 &&
	has_line "have not used are read-only" out.* &&
	has_line "staged the same files on 1 other node" out.*
'

test_expect_success 'Hugging Face datasets builds its cache in the data, in an array' '
	rows=$(results "$tokenize") &&
	rows=${rows#1 } &&
	(cd "$DISK/corpus" && find . -type f | sort) >unstaged &&
	rm -r "$DISK/corpus/cache" &&
	same "$(results "$tokenize" -a 1-3 --stage-data="$ON_NFS/corpus" --stage-env)" "3 $rows" &&
	staged data 3 &&
	(cd "$DISK/corpus" && find . -type f | sort) | diff unstaged -
'

test_expect_success 'later jobs reuse the delivered datasets cache, unstaged and on two nodes' '
	stat -c "%n %i %Y" $(find "$DISK/corpus" -name "*.arrow" | sort) >before &&
	same "$(results "$tokenize")" "1 $rows" &&
	same "$(results "srun $tokenize" -N2 --stage-data="$ON_NFS/corpus" --stage-env)" "2 $rows" &&
	staged data 1 &&
	stat -c "%n %i %Y" $(find "$DISK/corpus" -name "*.arrow" | sort) | diff before -
'

test_expect_success 'two nodes that both build the datasets cache leave one that works' '
	rm -r "$DISK/corpus/cache" &&
	same "$(results "srun $tokenize" -N2 --stage-data="$ON_NFS/corpus")" "2 $rows" &&
	same "$(results "$tokenize")" "1 $rows"
'

test_done
