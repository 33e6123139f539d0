#include "slurm/slurm_files.hpp"

#include "gpu/node/gres.hpp"
#include "harness.hpp"
#include "slurm/epilog_time.hpp"
#include "slurm/private_directories.hpp"
#include "slurm/release.hpp"
#include "sys/file_system.hpp"
#include "sys/process_table.hpp"

using namespace stagehand;

namespace {

SlurmSettings settings_in(std::string_view contents) {
  const TempDir etc;
  return read_slurm_conf(etc.write("slurm.conf", contents));
}

int64_t timeout_in(std::string_view contents) {
  return epilog_timeout(settings_in(contents)).value_or(EpilogTimeout{"", 0s}).time.count();
}

}  // namespace

TEST(slurm_conf_is_read_as_people_type_it) {
  const SlurmSettings settings = settings_in(
      "jobsubmitplugins = throttle,job_submit/LUA # both\r\nEpilog=/a\r\nEpilog=\"/b\" \\\r\n "
      "X=1\r\n");
  EXPECT(settings.lists("JobSubmitPlugins", "lua") && !settings.lists("JobSubmitPlugins", "both"));
  EXPECT_EQ(settings.all("Epilog"), Strings{"/a", "/b"});
  EXPECT_EQ(settings.get("x"), "1");
}

TEST(a_release_is_read_from_any_version) {
  EXPECT(Release::in_text("slurm-wlm 22.05.8\n") == Release::of_number(0x160508));
  EXPECT(Release::in_text("24.11.0-0rc1") == Release{24, 11} && !Release::in_text("slurm"));
  EXPECT_EQ((Release{23, 2}.name()), "23.02");
  EXPECT(Release{23, 2}.gres_prefix() == "gres:" && Release{23, 11}.gres_prefix() == "gres/");
}

TEST(the_epilogs_own_timeout_outranks_the_common_one) {
  EXPECT_EQ(timeout_in("PrologEpilogTimeout=60\n"), 60);
  EXPECT_EQ(timeout_in("EpilogTimeout=900\nPrologEpilogTimeout=60\n"), 900);
  EXPECT_EQ(timeout_in("PrologEpilogTimeout=65534\n"), 0);
}

TEST(an_epilog_ends_before_any_timeout) {
  for (Seconds timeout = 2s; timeout < 1000s; ++timeout) {
    const auto time = EpilogTime::within(10min, timeout);
    EXPECT(time.to_deliver > 0s && time.to_deliver + time.to_hold < timeout);
    EXPECT_EQ(time.to_deliver == 10min, timeout >= 633s);
  }
}

TEST(job_container_conf_names_the_private_directories_of_each_node) {
  const TempDir etc;
  etc.write("job_container.conf",
            "NodeName=a[1-2] Dirs=/local,/var/tmp\nNodeName=c1 BasePath=none\nBasePath=/nvme\n");
  const std::string conf = etc.write("slurm.conf", "NamespaceType=namespace/tmpfs\n");
  const PrivateDirectories listed(conf, "a2");
  EXPECT(listed.hold("/local") && listed.hold("/local/x/y"));
  EXPECT(!listed.hold("/localscratch") && !listed.hold("/tmp"));
  EXPECT(PrivateDirectories(conf, "b1").hold("/tmp") &&
         !PrivateDirectories(conf, "c1").hold("/tmp"));
  etc.write("slurm.conf", "JobContainerType=job_container/none\n");
  EXPECT(!PrivateDirectories(conf, "b1").hold("/tmp"));
}

TEST(so_does_namespace_yaml) {
  const TempDir etc;
  etc.write("namespace.yaml",
            "defaults: {base_path: /nvme, dirs: '/tmp,/local'}\n"
            "node_confs:\n"
            "  - nodes: ['a[1-2]']\n"
            "    options: {dir_confs: [{path: /scratch/%j}]}\n");
  const std::string conf = etc.write("slurm.conf", "NamespaceType=namespace/linux\n");
  EXPECT(PrivateDirectories(conf, "b1").hold("/local/x"));
  const PrivateDirectories own(conf, "a1");
  EXPECT(own.hold("/scratch/12/x") && !own.hold("/scratch") && !own.hold("/local"));
}

TEST(a_list_of_gres_is_read_in_each_of_its_spellings) {
  EXPECT_EQ(gpu_types(parse_gres(
                "gpu:a100:2(S:0,1),shard:8,GPU:no_consume:1,gpu:(null):1(IDX:3),gpu:t4")),
            Strings{"a100", "a100", "", "", "t4"});
  EXPECT(parse_gres("(null)").empty());
  EXPECT_EQ(parse_gres("mps:2K")[0].count, 2048);
}

TEST(a_mount_whose_locks_stay_on_the_node_is_known_by_its_options) {
  const TempDir proc;
  const std::string mounts = proc.write("mounts",
                                        "/dev/a / ext4 rw 0 0\n"
                                        "s:/h /my\\040home nfs rw,local_lock=all 0 0\n"
                                        "s:/p /my\\040home/p nfs4 rw,local_lock=none 0 0\n"
                                        "m@tcp:/l /lustre lustre rw,localflock 0 0\n");
  EXPECT(local_lock_option("/my home/slots", mounts.c_str()) == "local_lock=all");
  EXPECT(local_lock_option("/lustre", mounts.c_str()) == "localflock");
  EXPECT(!local_lock_option("/my home/p/slots", mounts.c_str()));
}

TEST(a_jobs_cgroup_is_found_by_its_number_or_its_sluid) {
  for (const std::string job : {"/slurm/uid_5/job_7", "/system.slice/slurmstepd.scope/job_7",
                                "/system.slice/slurmstepd.scope/s5K1KKYAYG5D00"})
    EXPECT_EQ(cgroups_of_job(job + "/step_batch/user"),
              Strings{job + "/step_batch/user", job + "/step_batch", job});
  EXPECT(cgroups_of_job("/user.slice/session-3.scope").empty());
}
