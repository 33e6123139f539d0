// What releases have stored. These bytes never change: each later release must still read them.
#include "harness.hpp"
#include "stage/fact_set.hpp"
#include "stage/workspace.hpp"
#include "store/requests.hpp"
#include "sys/fields.hpp"

using namespace stagehand;

TEST(a_plan_of_version_1_opens) {
  const Plan plan = must(decode_plan(
      "1;stage-scratch=1073741824B;stage-in=%2A.in;stage-in=s3://b/d.tgz:d:cache+unpack;"
      "stage-out=out:o.tar:pack+required;stage-exclude=%2A.o;stage-checkpoint=%2A.cpt;stage-every="
      "1h30m;"
      "stage-chdir=no;gpu-arch=sm_90a;gpu-arch=compute_80;gpu-mem=1024B;gpu-check=fail"));
  EXPECT(plan.inputs == std::vector<Spec>{{"*.in"}, {"s3://b/d.tgz", "d", {"cache", "unpack"}}});
  EXPECT(plan.results == std::vector<Spec>{{"out", "o.tar", {"pack", "required"}}});
  EXPECT_EQ(plan.scratch_size, 1 << 30);
  EXPECT_EQ(plan.checkpoint_interval().count(), 5400);
  EXPECT(plan.excludes == Strings{"*.o"} && plan.checkpoints == Strings{"*.cpt"} &&
         !plan.starts_in_scratch());
  EXPECT(plan.gpu_archs.size() == 2 && plan.gpu_memory == 1024 && plan.gpu_check == GpuCheck::fail);
}

TEST(the_records_of_version_1_open) {
  umask(022);
  const TempDir node;
  node.write(
      "store/7.n1.0a1b2c3d/record",
      "1;job=7;node=n1;owner=job;asked=1;scratch=/scr/7;inode=12;index=/run/stagehand/7.n1.x/job;"
      "created=100;held_since=200;restarts=-1;also=50;user=1000;group=1001\n");
  node.write(
      "store/7.n1.0a1b2c3d/work/context",
      "1;plan=1%3Bstage-scratch%3D%3Bstage-in%3Da;job=7;node=n1;origin=/home/a%20b;scratch=/scr/7;"
      "started=100;umask=63;identity=12.1.2;restarts=1;asked=1;output=/home/o;slurm_file=/home/o;"
      "variable=HOME%3D/home;at_exit=x:y/\n");
  node.write("store/7.n1.0a1b2c3d/work/staged", "");
  const Run run = must(Run::load(node.path("store/7.n1.0a1b2c3d")));
  EXPECT(run.job == 7 && run.scratch == "/scr/7" && run.scratch_inode == 12 &&
         run.held_since == 200);
  EXPECT(run.identity.user == 1000 && run.identity.group == 1001 &&
         run.identity.groups == std::vector<gid_t>{50});
  const Context context = must(read_context(run.path));
  EXPECT(context.layout.scratch_owner == ScratchOwner::root && context.layout.scratch == "/scr/7" &&
         context.layout.identity == "12.1.2");
  EXPECT(context.layout.starts_inside && context.layout.temporary == ".tmp");
  EXPECT(context.origin == "/home/a b" && context.umask == 077 && context.restarts == 1);
  EXPECT(context.plan.starts_in_scratch() && context.environment.get("HOME") == "/home");
  const std::vector<Spec> at_exit{{"x", "y/"}};
  EXPECT(context.at_exit == at_exit && must(read_run_state(run.path)).phase == Phase::running);
}

TEST(the_records_of_version_2_open) {
  umask(022);
  const TempDir node;
  node.write(
      "7.n1.a/record",
      "1;job=7;node=n1;owner=job;also=50;user=1000;group=1001;asked=1;scratch=;inode=0;index=/run/"
      "x;restarts=-1;created=100;cluster=/etc/slurm/slurm.conf;keep=604800;held_since=200    \n");
  node.write("7.n1.a/work/phase", "1;phase=held;manifest=32;refused=;handed_over=0;layout=    \n");
  node.write(
      "7.n1.a/work/context",
      "1;plan=1%3Bstage-scratch%3D;job=7;node=n1;origin=/home;keeper=user;scratch=/tmp/7;identity="
      "12.1.2;starts_inside=0;temporary=;started=100;restarts=0;umask=18;asked=1;output=;put=x\n");
  const Run run = must(Run::load(node.path("7.n1.a")));
  EXPECT(run.cluster == "/etc/slurm/slurm.conf" && run.keep == 604800 && run.held_since == 200);
  const RunState state = must(read_run_state(run.path));
  EXPECT(state.phase == Phase::held && state.manifest == 32);
  const Context context = must(read_context(run.path));
  EXPECT(context.layout.scratch_owner == ScratchOwner::user && !context.layout.starts_inside);
  EXPECT(context.put == std::vector<Spec>{{"x"}});
}

// The epilog of a job that started before an upgrade finds its runs by this name.
TEST(the_index_of_version_1_is_found) {
  EXPECT_EQ((JobOnNode{"/etc/slurm/stagehand.yaml", "/run/stagehand", "n1", 7}.index_path()),
            "/run/stagehand/7.n1.d4ae51fc70495ac5");
}

// A run's manifest and a cache entry's have one format.
TEST(a_manifest_of_version_1_opens) {
  const TempDir work;
  work.write("manifest", "stagehand-m   1\n" +
                             percent_decode("%24%D0%C5%0B%E1%E5%E2%E6%DC%AD%88%E0%EF%EF%35%12"
                                            "%98%93%40%69%E6%EF%74%63%CA%DC%99%C0%01%69%5B%CB"
                                            "%54%2A%CF%68%07%24%E8%F8%0B%AF%9B%F3%8B%28%29%A7"
                                            "%A8%79%FF%A9%F1%DC%18%E9%FA%DE%CF%1A%23%44%8F%D1")
                                 .value_or(""));
  const Dir directory = must(Dir::open(work.path()));
  FactSet manifest(directory, kManifestName);
  must(manifest.load());
  const FileInfo file{.size = 5, .modified = 6, .changed = 7, .inode = 8};
  EXPECT(manifest.knows(fact::staged("a", file)) &&
         manifest.knows(FactHash('d').name("a").stamp(file).name("/b").fact()));
  EXPECT(manifest.knows(fact::cached("a", file)) &&
         manifest.knows(FactHash('w').name("a").name("/b").size_and_time(file).fact()));
  EXPECT(!manifest.knows(fact::staged("b", file)));
  work.write("manifest", "stagehand-m   2\n");
  EXPECT_ERROR(manifest.load(), "needs a later stagehand");
}
