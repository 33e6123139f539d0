#include "gpu/models/gpu_models.hpp"

#include <algorithm>

#include "gpu/models/gpu_table.hpp"
#include "sys/units.hpp"

namespace stagehand {
namespace {

constexpr std::string_view kDigits = "0123456789";
// Words around a model that do not change its chip.
constexpr std::string_view kBefore =
    "nvidia nv geforce tesla quadro amd instinct gpu g model sku type dgx";
constexpr std::string_view kAfter =
    "pcie pci sxm nvlink nvl hbm gb g mig me ti super generation c e l m s x _";

enum class Rest : uint8_t { anything, gpu_words };

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_separator(char letter) { return !is_digit(letter) && (letter < 'a' || letter > 'z'); }

// In lower case without separators, except between digits: a10_0 is not a100.
std::string squeeze(std::string_view name) {
  std::string key;
  bool apart = false;
  for (const char letter : lower(name)) {
    if (!is_separator(letter)) {
      if (apart && is_digit(letter) && !key.empty() && is_digit(key.back())) key += '_';
      key += letter;
    }
    apart = is_separator(letter);
  }
  return key;
}

size_t leading_digits(std::string_view key) {
  return std::min(key.find_first_not_of(kDigits), key.size());
}

// The length of the longest of the words that the key starts with.
size_t leading_word(std::string_view key, std::string_view words) {
  size_t longest = 0;
  for (const auto& word : split(words, " ")) {
    if (key.starts_with(word)) longest = std::max(longest, word.size());
  }
  return longest;
}

size_t leading_family(std::string_view key) {
  size_t longest = 0;
  for (const auto& family : known_families()) {
    longest = std::max(longest, leading_word(key, family.spellings));
  }
  return longest;
}

bool has_only_gpu_words(std::string_view rest) {
  while (!rest.empty()) {
    const size_t length =
        std::max({leading_digits(rest), leading_word(rest, kAfter), leading_family(rest)});
    if (length == 0) return false;
    rest.remove_prefix(length);
  }
  return true;
}

// An a1000 is no A100, but an a10080gb is. A v100sxm2 is no V100S, nor an a10gpu an A10G.
bool ends_model(std::string_view spelling, std::string_view rest) {
  if (!is_digit(spelling.back())) {
    return leading_word(spelling.back() + std::string(rest), "sxm gpu gb pcie") == 0;
  }
  const size_t digits = leading_digits(rest);
  return digits == 0 || (digits == 2 && rest[0] != '0' && rest.substr(2).starts_with('g'));
}

// Those that are also a compute capability, such as 12.1, count as that.
bool is_cuda_release(const std::string& word) {
  const Strings parts = split(word, ".");
  const int64_t major =
      parts.size() > 1 && to_integer(parts[1]) ? to_integer(parts[0]).value_or(0) : 0;
  return word.starts_with("cu") ||
         (major >= 9 && major <= 13 &&
          !has({"9.0", "10.0", "10.1", "10.3", "11.0", "12.0", "12.1"}, word));
}

std::vector<Arch> archs_of(const KnownGpu& known) {
  std::vector<Arch> archs;
  for (const auto& word : split(known.archs, " ")) archs.push_back(parse_arch(word)->front());
  return archs;
}

void keep_common(std::vector<Arch>& archs, const std::vector<Arch>& others) {
  std::erase_if(archs, [&](Arch arch) { return std::ranges::find(others, arch) == others.end(); });
}

// The last size that the words after a model state. A GH200's name states its host's memory, and
// the 4 of a100-4 counts cards, so a number has to be one that the model can have.
uint64_t stated_memory(std::string_view rest, int64_t most_gb) {
  int64_t stated = 0;
  while (!rest.empty()) {
    const size_t digits = leading_digits(rest);
    const int64_t number = to_integer(rest.substr(0, digits)).value_or(0);
    rest.remove_prefix(std::max<size_t>(digits, 1));
    if (number > 0 && (number == most_gb || (number < most_gb && rest.starts_with("gb")))) {
      stated = number;
    }
  }
  return static_cast<uint64_t>(stated) * kGibibyte;
}

GpuModel model_from(const KnownGpu& known, std::string_view rest) {
  GpuModel model{std::string(known.name), archs_of(known),
                 stated_memory(rest, std::max(known.least_gb, known.most_gb))};
  if (model.memory == 0) model.memory = known.least_gb * kGibibyte;
  // rtx6000_turing settles the chip. a6000_ada is some other card than an A6000.
  for (const auto& family : known_families()) {
    if (rest.find(lower(family.name)) != std::string_view::npos) {
      keep_common(model.candidates, archs_of(family));
    }
  }
  return model.candidates.empty() ? GpuModel{} : model;
}

std::optional<GpuModel> model_at_start(std::string_view key, Rest allowed) {
  const KnownGpu* best = nullptr;
  size_t length = 0;
  for (const auto& known : known_models()) {
    for (const auto& spelling : split(known.spellings, " ")) {
      if (spelling.size() > length && key.starts_with(spelling) &&
          ends_model(spelling, key.substr(spelling.size()))) {
        best = &known;
        length = spelling.size();
      }
    }
  }
  if (best != nullptr && (allowed == Rest::anything || has_only_gpu_words(key.substr(length)))) {
    return model_from(*best, key.substr(length));
  }
  for (const auto& family : known_families()) {
    if (has(split(family.spellings, " "), key)) return model_from(family, "");
  }
  return std::nullopt;
}

std::optional<GpuModel> model_after_prefixes(std::string_view key, Rest allowed) {
  for (;;) {
    if (auto model = model_at_start(key, allowed)) return model;
    size_t length = std::max(leading_word(key, kBefore), leading_family(key));
    if (length == 0) return std::nullopt;
    const bool counted = key.starts_with("gpu") && leading_digits(key.substr(length)) == 1;
    key.remove_prefix(length + (counted ? 1 : 0));  // gpu4v100
  }
}

// Where "3g.20gb" starts.
size_t find_mig_profile(std::string_view name) {
  const std::string lowered = lower(name);
  for (size_t at = 0; at + 3 < lowered.size(); ++at) {
    if (!is_digit(lowered[at]) || lowered.compare(at + 1, 2, "g.") != 0) continue;
    const std::string_view size = std::string_view(lowered).substr(at + 3);
    if (leading_digits(size) > 0 && size.substr(leading_digits(size)).starts_with("gb")) return at;
  }
  return std::string_view::npos;
}

const GpuType* site_type(std::string_view name, const GpuSettings& settings) {
  const std::string key = squeeze(name);
  for (const auto& [typed, type] : settings.types) {
    if (squeeze(typed) == key) return &type;
  }
  return nullptr;
}

void apply_site(GpuModel& model, std::string_view name, const GpuSettings& settings) {
  const GpuType* type = site_type(name, settings);
  if (type == nullptr) return;
  if (type->arch) {
    // If the site means another card than the table does, the table's memory is wrong too.
    if (std::ranges::find(model.candidates, *type->arch) == model.candidates.end()) model = {};
    model.candidates = {*type->arch};
  }
  if (type->memory != 0) model.memory = type->memory;
}

GpuModel completed(GpuModel model, std::string_view name, const GpuSettings& settings) {
  if (const size_t at = find_mig_profile(name); at != std::string_view::npos) {
    constexpr int64_t any_size = 1024;
    apply_site(model, name.substr(0, at), settings);
    model.memory = stated_memory(squeeze(name.substr(at)), any_size);
  }
  apply_site(model, name, settings);
  if (model.name.empty()) model.name = name;
  return model;
}

// Where there is an M12, an M40 means 40 GB of memory and is no Tesla M40.
bool counts_memory(std::string_view feature, const Strings& features) {
  const auto is_like_m12 = [](std::string_view name) {
    return name.size() > 1 && lower(name)[0] == 'm' && to_integer(name.substr(1));
  };
  return is_like_m12(feature) && std::ranges::count_if(features, is_like_m12) > 1;
}

// What the features say of the GPU. The site's word on a feature outranks the table's on others.
std::vector<GpuModel> models_among(const Strings& features, const GpuSettings& settings) {
  std::vector<GpuModel> by_site;
  std::vector<GpuModel> by_table;
  for (const auto& feature : features) {
    GpuModel model = model_of_feature(feature, settings);
    const GpuType* type = site_type(feature, settings);
    if (type != nullptr && type->arch) {
      by_site.push_back(std::move(model));
    } else if (!model.candidates.empty() && !counts_memory(feature, features)) {
      by_table.push_back(std::move(model));
    }
  }
  return by_site.empty() ? by_table : by_site;
}

// Two names for one node's GPUs. No candidate is left if they disagree.
GpuModel combine(GpuModel model, const GpuModel& other) {
  keep_common(model.candidates, other.candidates);
  if (model.memory == 0 && other.memory != 0) model.name = other.name;  // a model beats a family
  const bool two_cards = model.name != other.name && other.memory != 0;
  model.memory =
      two_cards ? std::min(model.memory, other.memory) : std::max(model.memory, other.memory);
  return model;
}

}  // namespace

GpuModel model_of_type(std::string_view type, const GpuSettings& settings) {
  const std::string lowered = lower(type);
  std::optional<GpuModel> model;
  for (size_t at = 0; at < lowered.size() && !model; ++at) {
    if (at > 0 && !is_separator(lowered[at - 1])) continue;
    model = model_after_prefixes(squeeze(lowered.substr(at)), Rest::anything);
  }
  return completed(model.value_or(GpuModel{}), type, settings);
}

GpuModel model_of_feature(std::string_view feature, const GpuSettings& settings) {
  const auto model = model_after_prefixes(squeeze(feature), Rest::gpu_words);
  return completed(model.value_or(GpuModel{}), feature, settings);
}

namespace {

// What follows one of the words, in a feature such as GPU_MEM:32GB.
std::string feature_value(const Strings& features, std::string_view words) {
  for (const auto& feature : features) {
    const std::string key = squeeze(feature);
    const size_t length = leading_word(key, words);
    if (length > 0 && leading_digits(key.substr(length)) > 0) return key.substr(length);
  }
  return "";
}

GpuModel model_by_names(std::string_view type, const Strings& features,
                        const GpuSettings& settings) {
  GpuModel typed = model_of_type(type, settings);
  if (typed.arch()) return typed;
  std::vector<GpuModel> models = models_among(features, settings);
  if (!typed.candidates.empty()) models.insert(models.begin(), typed);
  if (models.empty()) return typed;
  GpuModel model = models[0];
  for (const auto& other : models) model = combine(std::move(model), other);
  if (model.candidates.empty()) return typed;
  if (typed.candidates.empty() && typed.memory != 0) model.memory = typed.memory;
  return model;
}

}  // namespace

GpuModel model_of_node(std::string_view type, const Strings& features,
                       const GpuSettings& settings) {
  GpuModel model = model_by_names(type, features, settings);
  std::string capability = feature_value(features, "gpucc cudacc cc sm");
  std::erase(capability, '_');
  if (const auto chip = parse_arch(capability); chip && !model.arch()) model.candidates = *chip;
  const GpuType* sites = site_type(type, settings);
  const std::string size = feature_value(features, "gpumem gpumemory gpuram vram");
  if (const auto bytes = parse_size(to_integer(size) ? size + "g" : size);
      bytes && *bytes < 1024 * kGibibyte && !is_mig_profile(type) &&
      (sites == nullptr || sites->memory == 0))
    model.memory = *bytes;
  return model;
}

bool is_mig_profile(std::string_view type) {
  return find_mig_profile(type) != std::string_view::npos;
}

Result<std::vector<Arch>> parse_arch_or_model(std::string_view typed) {
  std::string name = lower(trim(typed));
  const bool with_ptx = name.ends_with("+ptx");
  if (with_ptx) name.resize(name.size() - 4);
  if (is_cuda_release(name)) {
    return fail(
        "{} is a CUDA version, and not a GPU architecture; name what the software was built for, "
        "such as sm_80, or write auto",
        excerpt(typed));
  }
  if (auto archs = parse_arch(typed)) return archs;
  const GpuModel model = model_of_feature(name, {});
  if (const auto arch = model.arch()) return parse_arch(arch->name() + (with_ptx ? "+ptx" : ""));
  if (model.candidates.empty()) {
    return fail("{} is not a GPU architecture or model, such as sm_80, 8.0+PTX, gfx90a or a100",
                excerpt(typed));
  }
  Strings names;
  for (const auto& arch : model.candidates) names.push_back(arch.name());
  return fail("{} can mean any of {}; name the architecture", excerpt(typed), join(names, ", "));
}

}  // namespace stagehand
