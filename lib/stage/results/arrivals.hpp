// Whether something in scratch has been delivered already, verified as a rule asks.
#pragma once

#include <map>

#include "stage/delivery_rule.hpp"
#include "sync/pair.hpp"

namespace stagehand {

// Safe for threads.
class Arrivals {
 public:
  Arrivals(const Context& context, const Pair& pair, const DeliveryRule& rule)
      : context_(context), pair_(pair), rule_(rule) {}
  // `entry` is the file's or directory's for its destination, and `info` what it is now.
  bool has(const IndexEntry& entry, const FileInfo& info);
  // Whether it has been written though its stamp is still that of the entry.
  [[nodiscard]] bool has_hidden_change(const IndexEntry& entry, const std::string& path,
                                       const FileInfo& info) const;
  // Destinations that could not be asked.
  [[nodiscard]] const Problems& problems() const { return problems_; }

 private:
  bool is_listed(const std::string& address);
  bool is_there(const IndexEntry& entry);

  const Context& context_;
  const Pair& pair_;
  const DeliveryRule& rule_;
  std::mutex mutex_;
  std::map<std::string, std::optional<std::set<std::string>>> listed_;
  Problems problems_;
};

}  // namespace stagehand
