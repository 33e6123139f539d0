#include <sys/stat.h>
#include <unistd.h>

#include "../tools/gpu_binary_writer.hpp"
#include "gpu/assessment.hpp"
#include "gpu/software/survey.hpp"
#include "harness.hpp"
#include "sys/path.hpp"

namespace stagehand {
namespace {

// A home directory with programs and environments for a V100 ("old") and for an A100 ("new").
struct Home {
  TempDir home;
  Environment variables{Strings{"HOME=" + home.path(), "PATH=" + home.path("bin") + ":/usr/bin"}};

  Home() {
    binary("bin/old", "sm_70");
    binary("bin/new", "sm_80");
    conda("conda", "sm_70");
    conda("conda/envs/old", "sm_70");
    conda("conda/envs/new", "sm_80");
  }

  void executable(const std::string& name, const std::string& contents) const {
    chmod(home.write(name, contents).c_str(), 0755);
  }

  void binary(const std::string& name, std::string_view code, test::ElfSpec spec = {}) const {
    if (!code.empty()) spec.add(must(test::parse_container(code)));
    executable(name, test::elf_file(spec));
  }

  static std::string site(const std::string& prefix, const char* name) {
    return prefix + "/lib/python3.9/site-packages/" + name;
  }

  void conda(const std::string& prefix, std::string_view torch) const {
    home.write(prefix + "/conda-meta/history", "");
    binary(prefix + "/bin/python", "");
    if (!torch.empty()) binary(site(prefix, "torch/lib/libtorch_cuda.so"), torch);
  }

  void inherit(const std::string& prefix) {
    variables.set("CONDA_PREFIX", home.path(prefix));
    variables.set("PATH", home.path(prefix + "/bin") + ":" + variables.get("PATH"));
  }

  [[nodiscard]] Software survey(const std::string& script) const {
    return survey_command({home.write("job", "#!/bin/bash\n" + script)}, variables, home.path());
  }

  // What the script would be warned about on an A100, up to the first "/lib/".
  [[nodiscard]] std::string blamed(const std::string& script) const {
    Strings sources;
    for (const auto& finding : assess(survey(script), {{.number = 80}}).findings) {
      const std::string& full = finding.build.source;
      const std::string_view source = path_below(home.path(), full).value_or(full);
      sources.emplace_back(source.substr(0, source.find("/lib/")));
    }
    return join(sources, ", ");
  }

  void expect(const std::string& source, const Strings& scripts) const {
    for (const auto& script : scripts)
      EXPECT_EQ(script + ": " + blamed(script), script + ": " + source);
  }
};

TEST(a_scripts_programs_are_found_through_launchers_variables_and_shells) {
  Home{}.expect("bin/old", {"old", "srun -n 2 -J name --mpi=pmix old in", "cd bin; ./old",
                            "P=~/bin\ntime mpirun -np 4 $P/old", "A=1 timeout 1h env B=2 old",
                            "bash -c 'new; old'", "old; old; new", "(cd /); bin/old",
                            "for i in 1 2; do old & done", "if [ -f x ]; then old; fi"});
}

TEST(programs_that_may_not_run_as_they_are_now_are_not_blamed) {
  Home{}.expect("", {"# old", "echo old", "command -v old", "cat <<E\nold\nE", "exit\nold",
                     "new old", "case $G in a) old;; *) new;; esac", "make; old",
                     "cp x bin/old; old", "cd $WHERE; bin/old", "module load other; old",
                     "srun new old", "P=old; if x; then P=new; fi; $P", "source unreadable; old"});
}

TEST(libraries_are_found_in_the_loaders_order) {
  Home at;
  at.binary("a/libk.so", "sm_70");
  at.binary("b/libk.so", "sm_80");
  at.binary("a/libmiddle.so", "", {.needed = {"libk.so", "libmiddle.so"}});
  at.binary("bin/rpath", "", {.needed = {"libmiddle.so"}, .rpath = "$ORIGIN/../a"});
  at.binary("bin/runpath", "", {.needed = {"libk.so"}, .runpath = "$ORIGIN/../a"});
  at.expect("a/libk.so", {"rpath", "runpath", "LD_LIBRARY_PATH=~/b rpath"});
  at.expect("", {"export LD_LIBRARY_PATH=~/b:$LD_LIBRARY_PATH; runpath"});
}

TEST(a_vendors_library_counts_only_for_a_program_with_no_code_and_a_stub_never) {
  Home at;
  const test::ElfSpec linked{.needed = {"libcusparseLt.so.0"}, .rpath = "$ORIGIN"};
  at.binary("bin/libcusparseLt.so.0", "sm_90");
  at.binary("bin/own", "sm_80", linked);
  at.binary("bin/plain", "", linked);
  at.binary("bin/stub", "sm_75,bytes=700");
  at.expect("", {"own", "stub"});
  at.expect("bin/libcusparseLt.so.0", {"plain"});
}

TEST(wrappers_are_followed_even_if_they_choose_a_directory_or_call_themselves) {
  Home at;
  at.executable("bin/wrap", "#!/bin/sh\nexec \"$(dirname \"$0\")/$1\"");
  at.executable("bin/gmx", "#! /bin/bash\nexec \"$(pick)/gmx\" \"$@\"");
  at.executable("bin/loop", "loop; loop; . ~/bin/loop");
  at.binary("bin.AVX/gmx", "sm_70");
  at.binary("bin.SSE/gmx", "sm_70");
  at.expect("bin/old", {"wrap old", "old; loop"});
  at.expect("bin.AVX/gmx", {"gmx mdrun"});
  at.binary("bin.SSE/gmx", "sm_80");
  at.expect("", {"gmx mdrun", "wrap new"});
}

TEST(the_environment_that_a_script_activates_replaces_the_inherited_one) {
  Home at;
  at.inherit("conda");
  at.home.write("setup.sh", "conda activate old\r\n");
  at.expect("conda", {"python x.py", "./unknown", "# conda activate new"});
  at.expect("conda/envs/old",
            {"conda activate old\r\npython x.py\r\nconda deactivate", "source activate old",
             "eval \"$(conda shell.bash hook)\"; conda activate old", ". setup.sh; python",
             "conda run -n old python", "conda/envs/old/bin/python x.py",
             "source ~/conda/bin/activate old", "micromamba activate ./conda/envs/old"});
  at.expect(
      "", {"python -V; conda activate new; python x.py", "conda activate $WHICH; python",
           "conda activate missing", "conda deactivate", "new", "apptainer exec --nv i.sif python",
           "if x; then conda activate new; else conda activate old; fi; python",
           "pip install -U torch; python", "module load PyTorch; python", "uv run x.py",
           "/usr/bin/python3 x.py", "conda activate old; python; conda activate new; python"});
}

TEST(an_environment_is_found_by_name_with_no_conda_active) {
  Home at;
  at.expect("", {"conda activate old"});
  at.expect("conda/envs/old", {". ~/conda/etc/profile.d/conda.sh; conda activate old"});
  at.home.write(".conda/environments.txt", at.home.path("conda/envs/old") + "\n");
  at.expect("conda/envs/old", {"conda activate old"});
}

TEST(or_in_a_directory_that_condarc_names) {
  Home at;
  for (const char* list : {"\r\n  - ~/conda/envs # ours\r\n", " [/absent, \"$HOME/conda/envs\"]"}) {
    at.home.write(".condarc", text("channels: [main]\nenvs_dirs:{}", list));
    at.expect("conda/envs/old", {"conda activate old"});
  }
}

TEST(tensorflow_and_jax_are_known_by_their_libraries) {
  Home at;
  at.conda("tf", "");
  at.binary(Home::site("tf", "tensorflow/libtensorflow_cc.so.2"), "sm_70");
  at.expect("tf", {"tf/bin/python -c 'import tensorflow'"});
  at.home.write(Home::site("tf", "tensorflow/python/platform/build_info.py"),
                "[('is_cuda_build', False)]");
  at.expect("", {"tf/bin/python -c 'import tensorflow'"});
  at.conda("jax", "");
  at.binary(Home::site("jax", "jax_plugins/xla_cuda12/xla_cuda_plugin.so"), "sm_70");
  at.expect("jax", {"jax/bin/python -c 'import jax'"});
}

TEST(openmm_needs_a_driver_as_new_as_its_nvrtc_unless_the_job_brings_one) {
  Home at;
  at.conda("md", "");
  at.inherit("md");
  at.home.write(Home::site("md", "openmm/__init__.py"), "");
  at.home.write("md/lib/plugins/libOpenMMCUDA.so", "");
  at.home.write("md/lib/libnvrtc-builtins.so.12.4", "");
  const auto with_driver_for = [&](int cuda) {
    return assess(at.survey("python -c 'import openmm'"), {{.number = 80}, cuda}).verdict;
  };
  EXPECT(with_driver_for(12040) == Verdict::ok && with_driver_for(12020) == Verdict::mismatch);
  at.home.write("md/cuda-compat/libcuda.so.1", "");
  EXPECT(with_driver_for(12020) == Verdict::ok);
}

TEST(a_venv_sees_its_base_only_if_it_says_so_and_the_users_site_outranks_conda) {
  Home at;
  const std::string settings = "home = " + at.home.path("conda/bin") + "\n";
  at.home.write("venv/pyvenv.cfg", settings);
  at.expect("", {"source venv/bin/activate; python"});
  at.home.write("venv/pyvenv.cfg", settings + "include-system-site-packages = true\n");
  at.expect("conda", {"source venv/bin/activate; python", "conda/bin/python"});
  at.binary(Home::site(".local", "torch/lib/libtorch_cuda.so"), "sm_80");
  at.expect("", {"conda/bin/python"});
}

TEST(a_cpu_only_pytorch_is_blamed_unless_something_else_uses_the_gpu) {
  Home at;
  at.conda("cpu", "");
  at.home.write(Home::site("cpu", "torch/version.py"), "cuda: Optional[str] = None\nhip = None\n");
  at.inherit("cpu");
  at.expect("cpu", {"python x.py"});
  at.expect("", {"new; python x.py"});
  at.home.write(Home::site("cpu", "cupy/__init__.py"), "");
  at.expect("", {"python x.py"});
}

TEST(imports_choose_among_an_environments_packages) {
  Home at;
  at.inherit("conda");
  at.home.write(Home::site("conda", "cupy/__init__.py"), "");
  at.home.write("conda/lib/libnvrtc-builtins.so.11.8", "");
  at.home.write("train.py", "import os, torch.nn as nn\n");
  at.expect("", {"python other.py", "python -c 'import cupy'"});
  at.expect("conda", {"python -u train.py"});
  EXPECT(assess(at.survey("python -c 'import cupy'"), {{.number = 120}}).verdict == Verdict::jit);
}

TEST(only_what_is_certainly_imported_stops_a_job) {
  Home at;
  at.inherit("conda");
  at.home.write("direct.py", "from torch import (\n nn)\n");
  at.home.write("by_helper.py", "import helper.model\n");
  at.home.write("helper/model.py", "from . import layers\n");
  at.home.write("helper/layers.py", "import torch\n");
  at.home.write("late.py", "def main():\n    import torch\n");
  at.home.write("tried.py", "try:\n    import torch\nexcept ImportError:\n    pass\n");
  at.home.write("quoted.py", "\"\"\"\nimport torch\n\"\"\"\n# import torch\n");
  at.home.write("hiding.py", "import os\nos.environ['CUDA_VISIBLE_DEVICES'] = ''\nimport torch\n");
  at.home.write(Home::site("conda", "tool/cli.py"), "import torch\n");
  at.home.write(Home::site("conda", "lazy/__init__.py"), "");
  at.home.write(Home::site("conda", "lazy-1.dist-info/METADATA"), "Requires-Dist: torch>=2\n");
  at.executable("conda/bin/tool",
                text("#!{}\nfrom tool.cli import main\n", at.home.path("conda/bin/python")));
  at.binary("kernels.cpython-39-x86_64-linux-gnu.so", "sm_70");
  const auto outcome = [&](const std::string& script) {
    const auto findings = assess(at.survey(script), {{.number = 80}}).findings;
    return script + (findings.empty()         ? ": silent"
                     : findings[0].is_fatal() ? ": stops"
                                              : ": warns");
  };
  for (const std::string script :
       {"python direct.py", "python by_helper.py", "python -m helper.model", "tool",
        "python -c 'import kernels'", "torchrun --nproc-per-node 2 direct.py"})
    EXPECT_EQ(outcome(script), script + (script.starts_with("torchrun") ? ": warns" : ": stops"));
  for (const std::string script :
       {"python late.py", "python hiding.py", "python -c 'import lazy'", "python",
        "if x; then python direct.py; fi", "old || true", "if old; then :; fi", "new && old",
        "while read f; do old; done", "if x; then exit 0; fi; old"})
    EXPECT_EQ(outcome(script), script + ": warns");
  for (const std::string script :
       {"python tried.py", "python quoted.py", "nvidia-smi",
        "CUDA_VISIBLE_DEVICES=-1 python direct.py", "srun --het-group=1 old", "srun -G 0 old",
        "if x; then exec new; fi; old", "exec new; old"})
    EXPECT_EQ(outcome(script), script + ": silent");
}

TEST(a_generic_target_of_amds_stands_for_its_chips) {
  EXPECT_EQ(list_archs(must(parse_arch("gfx12-generic:xnack-"))), "gfx1200, gfx1201");
}

TEST(modules_are_known_by_their_files_or_else_by_name) {
  Home at;
  at.binary("app/bin/sim", "sm_70");
  const std::string root = at.home.path("app");
  at.home.write("modules/Lua/1.lua",
                "local root = \"" + root + "\"\nprepend_path(\"PATH\", pathJoin(root, \"bin\"))\n");
  at.home.write("modules/Tcl/1", "#%Module\nset root " + root + "\nprepend-path\tPATH $root/bin\n");
  at.variables.set("MODULEPATH", at.home.path("modules"));
  at.expect("app/bin/sim", {"module load Lua/1; sim", "ml Tcl/1; sim"});
  at.variables.set("LOADEDMODULES", "GCC/8:CUDA/10.2.89");
  at.expect("module CUDA/10.2.89", {"./unknown", "module list"});
  at.expect("", {"module purge", "module load CUDA/12.1.1", "ml -CUDA", "module load $M", "new"});
}

TEST(a_survey_crosses_from_its_process_whole_or_is_given_up) {
  Software software = Home{}.survey("old; if x; then new; fi; module load CUDA/11.7.0");
  EXPECT_EQ(software.uses.size(), 3);
  EXPECT(must(within_limit([&] { return software; })) == software);
  const auto hang = [] {
    pause();
    return Software{};
  };
  EXPECT_ERROR(within_limit(hang, 1ms), "did not finish");
}

}  // namespace
}  // namespace stagehand
