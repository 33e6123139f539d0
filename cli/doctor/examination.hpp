// What the doctor's checks look at, and what they report.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "gpu/node/cluster.hpp"

namespace stagehand::cli {

struct Site {
  Environment environment;
  Config config;
  SlurmSettings slurm;  // the controller's, or else those in slurm.conf
  std::optional<Cluster> cluster;
  bool is_controller = false;
  Strings nodes_here;  // empty on a host that runs no jobs
};

struct Diagnosis {
  enum class Weight : uint8_t { finding, note };

  Weight weight;
  std::string message;
  std::string fix;
};

class Report {
 public:
  // Jobs fail, lose results or are not governed as the settings say.
  void finding(std::string message, std::string fix) {
    add({Diagnosis::Weight::finding, std::move(message), std::move(fix)});
  }
  // It may well be meant, or could not be checked.
  void note(std::string message, std::string fix) {
    add({Diagnosis::Weight::note, std::move(message), std::move(fix)});
  }
  // A message is kept once, though each node that a host runs may give it.
  void add(Diagnosis diagnosis) {
    if (std::ranges::count(all_, diagnosis.message, &Diagnosis::message) == 0)
      all_.push_back(std::move(diagnosis));
  }
  [[nodiscard]] const std::vector<Diagnosis>& all() const { return all_; }

 private:
  std::vector<Diagnosis> all_;
};

void check_plugin(const Site& site, Report& report);
void check_scratch(const Site& site, Report& report);
void check_mounts(const Site& site, Report& report);
void check_epilog(const Site& site, Report& report);
void check_shared(const Site& site, Report& report);
void check_slots(const Site& site, Report& report);
void check_policy(const Site& site, Report& report);
void check_gpus(const Site& site, Report& report);

// A directory on the way to a path, itself included, that not all users can enter.
std::optional<std::string> closed_directory(const std::string& path);

// "a, b, c and 7 more".
std::string some_of(Strings names);

}  // namespace stagehand::cli
