// A link whose target is in scratch or the cache, and does not itself return, would come home
// dangling. It is replaced by its contents.
#pragma once

#include "stage/delivery_rule.hpp"
#include "stage/links.hpp"
#include "stage/selection.hpp"
#include "sync/index.hpp"

namespace stagehand {

class LinkFate {
 public:
  // `is_left_out` tells of a name in scratch that no route carries.
  LinkFate(const Workspace& workspace, const DeliveryRule& rule, const Places& places,
           const Index& index, std::function<bool(std::string_view)> is_left_out);

  // The file or directory to copy in the link's place. Nothing, if it goes as a link.
  [[nodiscard]] std::optional<std::string> contents_for(const Found& link, const Relinker& carried,
                                                        bool is_packed) const;
  [[nodiscard]] bool is_in_cache(std::string_view path) const {
    return path_below(cache_, path).has_value();
  }

 private:
  [[nodiscard]] std::string moved(const std::string& path) const;
  [[nodiscard]] Result<std::string> resolve(const std::string& path) const;
  [[nodiscard]] bool is_carried(std::string_view name, const Relinker& carried) const;
  [[nodiscard]] bool will_be_there(std::string_view name, const Relinker& carried) const;
  [[nodiscard]] bool has_work(const std::string& directory) const;

  const DeliveryRule& rule_;
  const Places& places_;
  const Index& index_;
  std::function<bool(std::string_view)> is_left_out_;
  std::string cache_;
};

}  // namespace stagehand
