#include "cli/job_options.hpp"

namespace stagehand::cli {

std::vector<Parameter> job_parameters() {
  std::vector<Parameter> parameters;
  for (const auto& option : options()) {
    parameters.push_back(
        {option.value_optional ? Parameter::Kind::optional_value : Parameter::Kind::value,
         option.name, option.help, option.value_name});
  }
  return parameters;
}

Result<> apply_job_options(Plan& plan, const Call& call) {
  for (const auto& option : options()) {
    for (const auto& value : call.all(option.name)) {
      // The parser gives "true" for an option that came without a value.
      TRY(apply_option(plan, option.name, option.value_optional && value == "true" ? "" : value));
    }
  }
  return {};
}

}  // namespace stagehand::cli
