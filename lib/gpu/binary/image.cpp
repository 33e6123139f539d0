#include "gpu/binary/image.hpp"

#include <sqfs/compressor.h>
#include <sqfs/data_reader.h>
#include <sqfs/dir.h>
#include <sqfs/dir_reader.h>
#include <sqfs/error.h>
#include <sqfs/inode.h>
#include <sqfs/io.h>
#include <sqfs/super.h>
#include <unistd.h>

#include "gpu/binary/binary_cache.hpp"
#include "sys/dir.hpp"
#include "sys/units.hpp"

namespace stagehand {

namespace {

class Sandbox final : public Image {
 public:
  explicit Sandbox(std::string root) : root_(std::move(root)) {}

  Result<Entry> entry(const std::string& path) override {
    if (auto target = read_link(root_ + path)) return Entry{Entry::Kind::link, std::move(*target)};
    if (is_regular_file(root_ + path)) return Entry{};
    if (is_directory(root_ + path)) return Entry{Entry::Kind::directory};
    return cannot("find", path, ENOENT);
  }
  Result<Strings> names(const std::string& path) override { return names_in(root_ + path); }
  Result<std::string> head(const std::string& path, size_t most) override {
    return file_head(root_ + path, most);
  }
  Result<Binary> binary(const std::string& path) override { return read_binary(root_ + path); }

 private:
  std::string root_;
};

// In a SIF, that of the partition that is marked as the system.
Result<uint64_t> start_of_squashfs(const Extent& file) {
  constexpr size_t descriptor_size = 585;
  constexpr uint64_t partition = 0x4004;
  constexpr uint64_t primary_system = 2;
  const std::string header = TRY(file.head(128));
  if (header.size() < 128 || header.compare(32, 9, "SIF_MAGIC") != 0) return 0;
  const uint64_t table = TRY(little_endian(header, 96, 8));
  for (uint64_t i = 0; i < std::min<uint64_t>(TRY(little_endian(header, 88, 8)), 1024); ++i) {
    const std::string one = TRY(TRY(file.from(table + i * descriptor_size)).head(descriptor_size));
    if (TRY(little_endian(one, 0, 4)) == partition &&
        TRY(little_endian(one, 205, 4)) == primary_system)
      return little_endian(one, 17, 8);
  }
  return fail("the image has no system partition");
}

class Squashfs final : public Image {
 public:
  Result<> load(const std::string& path) {
    descriptor_ = TRY(open_file(path, O_RDONLY | O_NONBLOCK));
    const FileInfo info = TRY(info_of(descriptor_.get(), path));
    ReadBudget budget;
    window_.descriptor = descriptor_.get();
    window_.start = TRY(start_of_squashfs({descriptor_.get(), info.size, budget}));
    window_.size = info.size - std::min(info.size, window_.start);
    identity_ = text("{} {} {} {}", path, info.inode, info.size, info.modified);
    sqfs_compressor_config_t settings{};
    sqfs_compressor_t* compressor = nullptr;
    if (sqfs_super_read(&super_, &window_.file) != 0 ||
        sqfs_compressor_config_init(&settings, static_cast<SQFS_COMPRESSOR>(super_.compression_id),
                                    super_.block_size, SQFS_COMP_FLAG_UNCOMPRESS) != 0 ||
        sqfs_compressor_create(&settings, &compressor) != 0)
      return fail("{} cannot be read as a container image", path);
    compressor_.reset(compressor);
    directories_.reset(sqfs_dir_reader_create(&super_, compressor, &window_.file, 0));
    data_.reset(sqfs_data_reader_create(&window_.file, super_.block_size, compressor, 0));
    if (!directories_ || !data_ || sqfs_data_reader_load_fragment_table(data_.get(), &super_) != 0)
      return fail("{} is damaged", path);
    return {};
  }

  Result<Entry> entry(const std::string& path) override {
    const Inode inode = TRY(find(path));
    const int type = inode->base.type;
    if (type == SQFS_INODE_FILE || type == SQFS_INODE_EXT_FILE) return Entry{};
    if (type == SQFS_INODE_DIR || type == SQFS_INODE_EXT_DIR) return Entry{Entry::Kind::directory};
    if (type != SQFS_INODE_SLINK && type != SQFS_INODE_EXT_SLINK)
      return cannot("find", path, ENOENT);
    return Entry{Entry::Kind::link,
                 {reinterpret_cast<const char*>(inode->extra), inode->data.slink.target_size}};
  }

  Result<Strings> names(const std::string& path) override {
    if (sqfs_dir_reader_open_dir(directories_.get(), TRY(find(path)).get(), 0) != 0)
      return cannot("list", path, ENOTDIR);
    Strings all;
    for (sqfs_dir_entry_t* one = nullptr; sqfs_dir_reader_read(directories_.get(), &one) == 0;
         sqfs_free(one))
      all.emplace_back(reinterpret_cast<const char*>(one->name), one->size + 1);
    return all;
  }

  Result<std::string> head(const std::string& path, size_t most) override {
    return read(*TRY(find(path)), 0, most);
  }

  // libelf wants a descriptor, so it gets a file with holes, in which only what is read is filled.
  Result<Binary> binary(const std::string& path) override {
    const Inode inode = TRY(find(path));
    const auto read_now = [&]() -> Result<Binary> {
      const Fd copy = TRY(memory_file(""));
      if (ftruncate(copy.get(), static_cast<off_t>(size_of(*inode))) != 0)
        return cannot("read", path);
      ReadBudget budget;
      budget.fetch = [&](uint64_t offset, uint64_t size) -> Result<> {
        const std::string bytes = TRY(read(*inode, offset, size));
        if (pwrite(copy.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) < 0)
          return cannot("read", path);
        return {};
      };
      return read_binary(copy.get(), path, budget);
    };
    return size_of(*inode) < 16 * kMebibyte ? read_now()
                                            : cached_binary(identity_ + path, read_now);
  }

 private:
  struct Free {
    void operator()(void* memory) const { sqfs_free(memory); }
  };
  struct Destroy {
    void operator()(void* object) const { sqfs_destroy(object); }
  };
  using Inode = std::unique_ptr<sqfs_inode_generic_t, Free>;

  // The part of the file that the library sees.
  struct Window {
    sqfs_file_t file{};
    int descriptor = -1;
    uint64_t start = 0;
    uint64_t size = 0;

    Window() {
      file.get_size = [](const sqfs_file_t* self) -> sqfs_u64 {
        return reinterpret_cast<const Window*>(self)->size;
      };
      file.read_at = [](sqfs_file_t* self, sqfs_u64 offset, void* buffer, size_t wanted) -> int {
        const auto* window = reinterpret_cast<Window*>(self);
        return pread(window->descriptor, buffer, wanted,
                     static_cast<off_t>(window->start + offset)) == static_cast<ssize_t>(wanted)
                   ? 0
                   : SQFS_ERROR_IO;
      };
    }
  };

  static uint64_t size_of(const sqfs_inode_generic_t& inode) {
    sqfs_u64 size = 0;
    sqfs_inode_get_file_size(&inode, &size);
    return size;
  }

  Result<Inode> find(const std::string& path) {
    sqfs_inode_generic_t* inode = nullptr;
    if (sqfs_dir_reader_find_by_path(directories_.get(), nullptr, path.c_str(), &inode) != 0)
      return cannot("find", path, ENOENT);
    return Inode(inode);
  }

  Result<std::string> read(const sqfs_inode_generic_t& inode, uint64_t offset, uint64_t most) {
    std::string bytes(std::min(most, size_of(inode) - std::min(offset, size_of(inode))), '\0');
    if (!bytes.empty() && sqfs_data_reader_read(data_.get(), &inode, offset, bytes.data(),
                                                bytes.size()) != std::ssize(bytes))
      return fail("the image is damaged");
    return bytes;
  }

  Fd descriptor_;
  Window window_;
  std::string identity_;
  sqfs_super_t super_{};
  std::unique_ptr<sqfs_compressor_t, Destroy> compressor_;
  std::unique_ptr<sqfs_dir_reader_t, Destroy> directories_;
  std::unique_ptr<sqfs_data_reader_t, Destroy> data_;
};

}  // namespace

Result<Binary> binary_at(const std::string& path) {
  const files::Place place = TRY(files::find(path));
  return place.on_host ? read_binary(*place.on_host)
                       : dynamic_cast<Image&>(files::container()).binary(place.path);
}

Result<std::unique_ptr<Image>> Image::open(const std::string& path) {
  if (is_directory(path)) return std::make_unique<Sandbox>(path);
  auto image = std::make_unique<Squashfs>();
  TRY(image->load(path));
  return image;
}

}  // namespace stagehand
