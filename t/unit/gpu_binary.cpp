#include <elf.h>
#include <sys/stat.h>

#include "../tools/gpu_binary_writer.hpp"
#include "gpu/binary/binary.hpp"
#include "gpu/binary/binary_extent.hpp"
#include "harness.hpp"
#include "sys/fd.hpp"

namespace stagehand::test {
namespace {

constexpr size_t kEntry = 16;  // where a fatbin's first entry starts

Result<Binary> read_bytes(std::string_view bytes) {
  const Fd file = must(memory_file(bytes));
  return read_binary(text("/proc/self/fd/{}", file.get()));
}

Binary with_cuda(const std::string& code) {
  return must(read_bytes(elf_file({.sections = {{".nv_fatbin", code}}})));
}

Binary with_hip(const std::string& code) {
  return must(read_bytes(elf_file({.sections = {{".hip_fatbin", code}}})));
}

std::string cuda(std::string_view typed) { return fatbin(must(parse_container(typed))); }

std::string hip(const std::string& target, uint64_t bytes = 500) {
  return offload_bundle({"host-x86_64-unknown-linux--", "hipv4-amdgcn-amd-amdhsa--" + target},
                        bytes);
}

std::string changed(std::string bytes, size_t offset, size_t width, uint64_t value) {
  put(bytes, offset, width, value);
  return bytes;
}

// "sm_70,sm_80 sm_90" for two containers, and a last "?" if the file was not understood.
std::string summary(const Binary& binary) {
  Strings words;
  for (const Container& container : binary.containers) {
    Strings names;
    for (const Arch& arch : container.code) names.push_back(arch.name());
    words.push_back(join(names, ","));
  }
  if (!binary.understood) words.emplace_back("?");
  return join(words, " ");
}

TEST(each_fatbin_is_a_container_with_its_size_and_ptx_isa) {
  const Binary binary =
      with_cuda(cuda("sm_70,compute_70,isa=7.8,bytes=1000") + cuda("sm_80,bytes=592"));
  EXPECT_EQ(summary(binary), "sm_70,compute_70 sm_80");
  EXPECT_EQ(binary.containers[0].bytes, 1000);
  EXPECT_EQ(binary.containers[0].ptx_isa, 78);
  EXPECT_EQ(binary.containers[1].bytes, 592);
  EXPECT_EQ(binary.containers[1].ptx_isa, 0);
}

TEST(a_container_keeps_suffixes_and_names_each_architecture_once) {
  EXPECT_EQ(summary(with_cuda(cuda("compute_100f,sm_90a,sm_90,sm_90a"))),
            "sm_90,sm_90a,compute_100f");
}

TEST(the_lowest_ptx_isa_of_a_container_counts) {
  const std::string two = cuda("compute_70,compute_80,isa=8.5,bytes=0");
  for (const size_t entry : {kEntry, kEntry + 80}) {
    EXPECT_EQ(with_cuda(changed(two, entry + 26, 2, 7)).containers.at(0).ptx_isa, 75);
  }
}

TEST(lto_is_not_runnable_code) {
  EXPECT_EQ(summary(with_cuda(changed(cuda("sm_70,sm_80"), kEntry, 2, 8))), "sm_80");
  EXPECT_EQ(summary(with_cuda(changed(cuda("sm_70"), kEntry, 2, 8))), "");
}

TEST(padding_between_containers_is_skipped) {
  const std::string zeros(5000, '\0');
  EXPECT_EQ(summary(with_cuda(cuda("sm_70") + zeros + cuda("sm_80") + zeros)), "sm_70 sm_80");
  EXPECT_EQ(summary(with_hip(hip("gfx908") + zeros + hip("gfx90a") + zeros)), "gfx908 gfx90a");
}

TEST(device_code_is_read_from_its_three_sections_and_no_other) {
  const ElfSpec spec{.sections = {{".nv_fatbin", cuda("sm_70")},
                                  {".rodata", cuda("sm_75")},
                                  {"__nv_relfatbin", cuda("sm_80")},
                                  {".nv_fatbin2", cuda("sm_86")},
                                  {".hip_fatbin", hip("gfx942")}}};
  EXPECT_EQ(summary(must(read_bytes(elf_file(spec)))), "sm_70 sm_80 gfx942");
}

TEST(a_surprise_in_a_fatbin_makes_the_file_not_understood) {
  const std::string sound = cuda("compute_80,bytes=200");
  for (const std::string& odd : {
           changed(sound, 0, 4, 0xBA55ED51), changed(sound, 4, 2, 2),  // version
           changed(sound, 6, 2, 24),                                   // header size
           changed(sound, 8, 8, UINT64_MAX - 15),  // payload size, which wraps to 0
           changed(sound, kEntry, 2, 64),          // kind
           changed(sound, kEntry + 4, 8, 0),       // an entry of no length
           changed(sound, kEntry + 8, 8, UINT64_MAX - 79),
           changed(sound, kEntry + 24, 2, 10),  // ISA minor
           changed(sound, kEntry + 28, 4, 0),   // architecture
           changed(sound, kEntry + 28, 4, UINT32_MAX),
           changed(sound, kEntry + 40, 8, 0x300000),  // both suffixes
       }) {
    EXPECT_EQ(summary(with_cuda(cuda("sm_70") + odd)), "sm_70 ?");
  }
}

TEST(amd_targets_are_read_in_each_spelling) {
  const std::string bundle = offload_bundle(
      {"host-x86_64-unknown-linux", "hip-amdgcn-amd-amdhsa-gfx906",
       "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+",
       "hip-amdgcn-amd-amdhsa-unknown-gfx1100"},
      900);
  EXPECT_EQ(summary(with_hip(bundle)), "gfx906,gfx90a,gfx1100");
  EXPECT_EQ(with_hip(bundle).containers[0].bytes, 900);
}

TEST(a_target_that_runs_on_unnamed_gpus_is_not_understood) {
  EXPECT_EQ(summary(with_hip(hip("gfx99-generic"))), "?");
  EXPECT_EQ(summary(with_hip(hip("gfx12-generic"))), "gfx1200,gfx1201");
  EXPECT_EQ(summary(with_hip(offload_bundle({"hip-spirv64-amd-amdhsa--amdgcnspirv"}))), "?");
}

TEST(compressed_bundles_of_every_version_and_method_are_read) {
  for (const int version : {1, 2, 3}) {
    for (const Packing packing : {Packing::zlib, Packing::zstd}) {
      const std::string large = compressed_bundle(hip("gfx90a", 1000000), version, packing);
      const Binary binary = with_hip(large + compressed_bundle(hip("gfx942"), version, packing));
      EXPECT_EQ(summary(binary), "gfx90a gfx942");
      EXPECT_EQ(binary.containers[0].bytes, large.size());
    }
  }
}

TEST(a_surprise_in_a_bundle_makes_the_file_not_understood) {
  const std::string plain = hip("gfx90a");
  const std::string packed = compressed_bundle(plain, 2, Packing::zstd);
  for (const std::string& odd : {
           changed(plain, 0, 1, 'x'),
           changed(plain, 24, 8, UINT64_MAX),  // entries
           changed(plain, 32, 8, UINT64_MAX),  // offset
           changed(plain, 40, 8, UINT64_MAX),  // size
           changed(plain, 48, 8, UINT64_MAX),  // length of the ID
           changed(packed, 4, 2, 4),           // version
           changed(packed, 6, 2, 2),           // method
           changed(packed, 6, 2, 0),           // the wrong method
           changed(packed, 8, 4, 0),           // length
           compressed_bundle(packed, 2, Packing::zstd),
       }) {
    EXPECT_EQ(summary(with_hip(hip("gfx908") + odd)), "gfx908 ?");
  }
}

TEST(device_code_cut_short_anywhere_is_not_understood) {
  const std::string container = cuda("sm_70,compute_70,bytes=200");
  for (size_t size = 1; size < container.size(); ++size) {
    EXPECT_EQ(summary(with_cuda(container.substr(0, size))), "?");
  }
  for (const std::string& bundle :
       {hip("gfx90a"), compressed_bundle(hip("gfx90a"), 1, Packing::zlib),
        compressed_bundle(hip("gfx90a"), 1, Packing::zstd),
        compressed_bundle(hip("gfx90a"), 3, Packing::zstd)}) {
    for (size_t size = 1; size < bundle.size(); ++size) {
      EXPECT_EQ(summary(with_hip(bundle.substr(0, size))), "?");
    }
  }
}

TEST(decompression_ends_at_the_budget_for_the_file) {
  const std::string bomb = compressed_bundle(hip("gfx90a", 16U << 20U), 1, Packing::zstd);
  std::string section;
  for (int i = 0; i < 40; ++i) section += bomb;
  const Binary binary = with_hip(section);
  EXPECT(!binary.understood);
  EXPECT_EQ(binary.containers.size(), 31);
}

TEST(small_reads_use_up_the_budget_too) {
  const Fd file = must(memory_file("abc"));
  ReadBudget budget(1000);
  const Extent extent(file.get(), 3, budget);
  EXPECT_EQ(must(extent.head(1)), "a");
  EXPECT_ERROR(extent.head(1), "limit on reading");
}

TEST(needed_libraries_come_in_order_with_the_soname) {
  const Binary binary =
      must(read_bytes(elf_file({.needed = {"libz.so.1", "liba.so"}, .soname = "libme.so.2"})));
  EXPECT_EQ(binary.needed, Strings{"libz.so.1", "liba.so"});
  EXPECT_EQ(binary.soname, "libme.so.2");
  EXPECT_EQ(summary(binary), "");
}

TEST(runpath_hides_rpath) {
  const Binary both = must(read_bytes(elf_file({.runpath = "$ORIGIN/../lib:/a", .rpath = "/b"})));
  EXPECT_EQ(both.search_path, Strings{"$ORIGIN/../lib", "/a"});
  EXPECT(both.is_runpath);
  const Binary old = must(read_bytes(elf_file({.rpath = "/b"})));
  EXPECT_EQ(old.search_path, Strings{"/b"});
  EXPECT(!old.is_runpath);
}

TEST(a_search_path_may_be_longer_than_any_one_path) {
  const Strings directories(500, "/opt/spack/" + std::string(100, 'h'));
  EXPECT_EQ(must(read_bytes(elf_file({.runpath = join(directories, ":")}))).search_path,
            directories);
}

TEST(a_file_without_sections_still_names_its_libraries) {
  std::string bytes = elf_file({.needed = {"liba.so"}});
  put(bytes, offsetof(Elf64_Ehdr, e_shoff), 8, 0);
  put(bytes, offsetof(Elf64_Ehdr, e_shnum), 4, 0);
  const Binary binary = must(read_bytes(bytes));
  EXPECT_EQ(binary.needed, Strings{"liba.so"});
  EXPECT(!binary.understood);
}

TEST(an_elf_file_cut_short_anywhere_is_not_understood) {
  const std::string whole =
      elf_file({.needed = {"liba.so"}, .sections = {{".nv_fatbin", cuda("sm_70,bytes=0")}}});
  for (size_t size = SELFMAG; size < whole.size(); ++size) {
    EXPECT(!must(read_bytes(whole.substr(0, size))).understood);
  }
}

TEST(a_real_program_needs_the_c_library_and_has_no_device_code) {
  const Binary binary = must(read_binary("/proc/self/exe"));
  EXPECT(has(binary.needed, "libc.so.6"));
  EXPECT_EQ(summary(binary), "");
}

TEST(what_is_not_an_elf_file_is_told_from_what_is_missing) {
  const TempDir dir;
  EXPECT_EQ(mkfifo(dir.path("fifo").c_str(), 0600), 0);
  for (const std::string& path : {dir.write("script", "#!/bin/sh\n"), dir.write("empty", ""),
                                  dir.write("lib.a", "!<arch>\n"), dir.path("fifo"), dir.path()}) {
    EXPECT_ERROR(read_binary(path), path + " is not an ELF file");
    EXPECT_EQ(read_binary(path).error().code, ENOEXEC);
  }
  EXPECT_ERROR(read_binary(dir.path("missing")), "No such file");
}

}  // namespace
}  // namespace stagehand::test
