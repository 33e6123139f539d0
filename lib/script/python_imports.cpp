#include "script/python_imports.hpp"

#include <algorithm>
#include <deque>

#include "script/commands.hpp"
#include "script/expansion.hpp"
#include "script/files.hpp"
#include "sys/path.hpp"

namespace stagehand {

namespace {

constexpr size_t kMostOwnModules = 300;
constexpr size_t kMostOfAPackage =
    6;  // of an installed one, whose first files lead to its extension
constexpr size_t kLongestSource = 256U << 10U;

struct Import {
  std::string name;  // with dots
  Certainty certainty;
};

// Without comments or the contents of strings, and with each statement on one line.
std::string bare_code(std::string_view source) {
  std::string code;
  int depth = 0;
  for (size_t i = 0; i < source.size(); ++i) {
    const char letter = source[i];
    if (letter == '#') {
      i = std::min(source.find('\n', i), source.size()) - 1;
    } else if (letter == '"' || letter == '\'') {
      const std::string quote(source.substr(i).starts_with(std::string(3, letter)) ? 3 : 1, letter);
      for (i += quote.size(); i < source.size() && !source.substr(i).starts_with(quote);)
        i += source[i] == '\\' ? 2 : 1;
      i += quote.size() - 1;
      code += '"';
    } else if (letter == '\\') {
      ++i;
    } else {
      depth = std::max(0, depth + (holds("([{", {&letter, 1})   ? 1
                                   : holds(")]}", {&letter, 1}) ? -1
                                                                : 0));
      code += letter == '\n' && depth > 0 ? ' ' : letter;
    }
  }
  return code;
}

// What is indented may not be reached, and a "try" is ready to do without it.
std::vector<Import> imports_in(std::string_view source) {
  std::vector<Import> found;
  bool is_tried = false;
  Certainty at_top = Certainty::certain;
  for (const auto& line : split(bare_code(plain_script(source)), "\n")) {
    if (trim(line).ends_with(':')) is_tried = holds_any(line, {"try", "except", "TYPE_CHECKING"});
    // The program may take its packages from elsewhere, or end before it gets further.
    if (holds_any(line, {"sys.path", "os.exec", "exit("})) at_top = Certainty::likely;
    const bool is_top = line[0] != ' ' && line[0] != '\t';
    for (const auto& statement : split(line.substr(0, line.find(':')), ";")) {
      const Strings words = split(statement, " \t,()");
      if (words.size() < 2 || (words[0] != "import" && words[0] != "from") || (!is_top && is_tried))
        continue;
      const bool is_from = words[0] == "from";
      for (size_t i = 1; i < words.size(); ++i) {
        if (has({"as", "import", "*"}, words[i]) || words[i - 1] == "as") continue;
        found.push_back({is_from && i > 1
                             ? words[1] + (words[1].ends_with('.') ? "" : ".") + words[i]
                             : words[i],
                         is_top ? at_top : Certainty::likely});
      }
    }
  }
  return found;
}

class Mirror {
 public:
  Mirror(const std::string& first, const Strings& sites) : first_(first), path_{first} {
    for (const auto& site : sites) add_once(path_, site);
  }

  void read(const std::string& source, const std::string& directory, Certainty certainty) {
    hides_gpu_ = hides_gpu_ || (!is_installed(directory) &&
                                holds_any(source, {"_VISIBLE_DEVICES", "JAX_PLATFORM"}));
    is_dynamic_ =
        is_dynamic_ || (!is_installed(directory) &&
                        holds_any(source, {"import_module", "__import__", "runpy", "hydra"}));
    for (auto& one : imports_in(source))
      due_.push_back({{std::move(one.name), std::max(certainty, one.certainty)}, directory});
  }
  void want(std::string name) { due_.push_back({{std::move(name), Certainty::certain}, first_}); }

  Imports follow() && {
    for (; !due_.empty(); due_.pop_front()) visit(due_.front().first, due_.front().second);
    for (auto& [name, package] : found_.packages) {
      if (hides_gpu_) package.certainty = std::max(package.certainty, Certainty::likely);
    }
    found_.is_known = !is_dynamic_;
    return std::move(found_);
  }

 private:
  static bool is_installed(const std::string& place) { return holds(place, "-packages"); }

  const Strings& listing(const std::string& directory) {
    const auto [place, is_new] = listings_.try_emplace(directory);
    if (is_new) place->second = files::names(directory).value_or(Strings{});
    return place->second;
  }

  // Empty if the directory has no such module.
  std::string module_in(const std::string& directory, const std::string& name) {
    std::string best;
    for (const auto& entry : listing(directory)) {
      if (!entry.starts_with(name)) continue;
      const bool is_compiled = entry.ends_with(".so") && entry[name.size()] == '.';
      if (is_compiled || (best.empty() && entry == name + ".py") ||
          (entry == name && files::is_folder(join_path(directory, entry))))
        best = entry;
    }
    return best.empty() ? "" : join_path(directory, best);
  }

  // A plain directory beside the script gives way to a real package anywhere.
  std::string top_module(const std::string& name) {
    std::string plain;
    for (const auto& directory : path_) {
      std::string place = module_in(directory, name);
      if (place.empty()) continue;
      if (directory != first_ || base_name(place) != name || files::is_file(place + "/__init__.py"))
        return place;
      plain = std::move(place);
    }
    return plain;
  }

  bool note(const std::string& name, const std::string& place, Certainty certainty) {
    const auto [entry, is_new] = found_.packages.try_emplace(name, Imported{place, certainty});
    entry->second.certainty = std::min(entry->second.certainty, certainty);
    return is_new;
  }

  void visit(const Import& wanted, const std::string& importer) {
    const size_t dots = std::min(wanted.name.find_first_not_of('.'), wanted.name.size());
    const Strings parts = split(wanted.name, ".");
    std::string place = dots == 0 ? "" : path_above(importer, static_cast<int>(dots) - 1);
    for (const auto& part : parts) {
      const bool is_top = place.empty();
      place = is_top ? top_module(part) : module_in(place, part);
      if (place.empty()) return;
      const bool is_compiled = place.ends_with(".so");
      if (is_top && is_installed(place) && note(part, place, wanted.certainty))
        note_requirements(place);
      if (!is_installed(place) && (is_compiled || is_framework(part)))
        note(part, place, wanted.certainty);
      if (is_compiled || (is_top && is_framework(part))) return;
      open(place.ends_with(".py") ? place : place + "/__init__.py", wanted.certainty);
      if (place.ends_with(".py")) return;
    }
  }

  void open(const std::string& file, Certainty certainty) {
    const auto [seen, is_new] = opened_.try_emplace(file, certainty);
    if (!is_new && seen->second <= certainty) return;
    seen->second = certainty;
    const size_t site = file.find("-packages/");
    const std::string owner =
        site == std::string::npos ? "" : file.substr(0, file.find('/', site + 10));
    if (++read_of_[owner] > (owner.empty() ? kMostOwnModules : kMostOfAPackage) ||
        (!owner.empty() && certainty != Certainty::certain))
      return;
    read(files::head(file, kLongestSource), std::string(parent_path(file)), certainty);
  }

  // Packages such as transformers import their framework only once they are used.
  void note_requirements(const std::string& place) {
    const std::string site(parent_path(place));
    const std::string start = lower(base_name(place)) + "-";
    if (is_framework(base_name(place))) return;
    for (const auto& entry : listing(site)) {
      if (!entry.ends_with(".dist-info") || !lower(entry).starts_with(start)) continue;
      for (const auto& line :
           split(files::head(text("{}/{}/METADATA", site, entry), 64U << 10U), "\n")) {
        const Strings words =
            line.starts_with("Requires-Dist:") ? split(line, " ;<>=![(\r") : Strings{};
        if (words.size() > 1 && is_framework(words[1]))
          due_.push_back(
              {{words[1], holds(line, "extra") ? Certainty::possible : Certainty::likely}, first_});
      }
    }
  }

  std::string first_;
  Strings path_;
  std::deque<std::pair<Import, std::string>> due_;  // with the directory of the file that wants it
  std::map<std::string, Strings> listings_;
  std::map<std::string, Certainty> opened_;
  std::map<std::string, size_t> read_of_;
  Imports found_;
  bool hides_gpu_ = false;
  bool is_dynamic_ = false;
};

}  // namespace

const Strings& frameworks() {
  static const Strings names = split(
      "torch tensorflow jax cupy openmm triton pycuda pyopencl numba_cuda cudf warp paddle mxnet",
      " ");
  return names;
}

Imports imports_of(const Strings& words, const Strings& sites, const Environment& variables) {
  const bool is_launcher = !base_name(words[0]).starts_with("python");
  const std::string here = variables.get("PWD");
  std::string module;
  size_t i = 1;
  // A launcher's options have values, so there only a name that ends in .py is the script.
  for (; i < words.size(); ++i) {
    if (words[i] == "-") return {};
    if (words[i - 1] == "-m" && module.empty()) module = words[i];
    if (words[i - 1] == "-c" ||
        (words[i].ends_with(".py") && (module.empty() || module.starts_with("torch.distributed"))))
      break;
    if (!is_launcher && module.empty() && !words[i].starts_with('-') &&
        !has({"-W", "-X"}, words[i - 1]))
      break;
  }
  const bool is_inline = i < words.size() && words[i - 1] == "-c" && module.empty();
  const std::string script = i < words.size() && !is_inline
                                 ? files::real(full_path(words[i], variables)).value_or("")
                                 : "";
  Mirror mirror(script.empty() ? here : std::string(parent_path(script)), sites);
  if (is_inline) mirror.read(words[i], here, Certainty::certain);
  if (!script.empty())
    mirror.read(files::head(script, kLongestSource), std::string(parent_path(script)),
                Certainty::certain);
  if (!module.empty()) mirror.want(module + ".__main__");
  if (has({"torchrun", "deepspeed", "accelerate"}, base_name(words[0]))) mirror.want("torch");
  Imports imports = std::move(mirror).follow();
  imports.is_known =
      imports.is_known &&
      (is_inline || (!script.empty() && !script.ends_with(".ipynb")) ||
       (!module.empty() && !holds_any(module, {"pytest", "jupyter", "IPython", "ipykernel"})));
  return imports;
}

}  // namespace stagehand
