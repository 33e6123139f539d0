// Whether something in scratch has been delivered already, by the proof that an order asks for.
#pragma once

#include <map>
#include <set>

#include "copy/listing.hpp"
#include "stage/delivery_rule.hpp"
#include "stage/manifest.hpp"

namespace stagehand {

// Safe for threads. `name` is relative to scratch, and `path` is its destination.
class Arrivals {
 public:
  Arrivals(const Context& context, const Manifest& manifest, Verify verify)
      : context_(context), manifest_(manifest), verify_(verify) {}

  bool has_file(std::string_view name, const FileInfo& info, const std::string& path);
  [[nodiscard]] bool has_directory(std::string_view name, const std::string& path) const;
  // Destinations that could not be asked.
  [[nodiscard]] const Problems& problems() const { return problems_; }

 private:
  bool is_listed(const std::string& address);
  [[nodiscard]] bool is_given_away(const std::string& path) const;
  bool is_there(std::string_view name, const FileInfo& info, const std::string& path);
  [[nodiscard]] bool is_proven(const Fact& sent, const Fact& sent_elsewhere,
                               const std::function<bool()>& is_seen) const;

  const Context& context_;
  const Manifest& manifest_;
  Verify verify_;
  std::mutex mutex_;
  std::map<std::string, std::optional<std::set<std::string>>> listed_;
  Problems problems_;
};

}  // namespace stagehand
