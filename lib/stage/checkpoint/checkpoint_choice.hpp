// Whether a checkpoint that has changed may take the place of the saved one.
#pragma once

#include <set>

#include "stage/checkpoint/checkpoints.hpp"
#include "stage/delivery_rule.hpp"
#include "stage/fact_set.hpp"
#include "sync/index.hpp"

namespace stagehand {

enum class Saving : uint8_t {
  now,
  later,       // the job is in the middle of it
  beside,      // it may be cut off, so the saved one stays
  unfinished,  // the same, for all of a new directory
};

class CheckpointChoice {
 public:
  // Looks at all of them, since one that is not ready holds back others of its generation.
  CheckpointChoice(const Checkpoints& checkpoints, const Places& places, const DeliveryRule& rule,
                   const Context& context, const Index& index, const FactSet& events);

  // For a file, link or directory that a pattern covers. `name` is its path in scratch.
  [[nodiscard]] Saving of(const Found& found, std::string_view name) const;

 private:
  [[nodiscard]] bool is_ready(const Found& file, std::string_view name) const;
  void hold_back_around(std::string_view name, bool is_open);

  const Checkpoints& checkpoints_;
  const Places& places_;
  const DeliveryRule& rule_;
  const Context& context_;
  const Index& index_;
  const FactSet& events_;
  bool waits_for_quiet_ = false;
  std::set<std::string, std::less<>> held_back_;  // new directories
};

}  // namespace stagehand
