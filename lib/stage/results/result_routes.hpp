// Where in scratch the results of a rule are, and where each goes.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "stage/delivery_rule.hpp"
#include "stage/results/report.hpp"
#include "stage/selection.hpp"

namespace stagehand {

// The tag of a result's route is a set of these.
enum Trait : uint8_t { kRenamed = 1, kReplaces = 2, kInDoubt = 4, kWasPut = 8 };
// Above those bits it has the place of its spec in the rule, from 1.
inline constexpr int kSpecStep = 16;

struct ResultRoutes {
  std::vector<Route> copied;
  std::map<std::string, std::vector<Route>> archives;  // their members
  std::set<std::string> named;                         // the paths that a pattern matched
  std::set<std::string> packed;                        // those of them that go in an archive
};

// What matched, and what could not be looked for, is entered in `delivery`.
ResultRoutes result_routes(const DeliveryRule& rule, const Plan& plan, const Places& places,
                           const Excludes& excludes, Delivery& delivery);

}  // namespace stagehand
