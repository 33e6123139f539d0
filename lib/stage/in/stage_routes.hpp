// Copying files into scratch, and entering them as staged.
#pragma once

#include "stage/selection.hpp"
#include "stage/transfer.hpp"

namespace stagehand {

enum class Need : uint8_t {
  listed,      // by an option
  implied,     // by the script; it gives way to what is there, and may fail
  checkpoint,  // found in the origin
  saved_file,  // saved with that; it gives way to what is there
  resumed,     // delivered by an earlier run of the job
};

Result<Totals> stage_routes(const Job& job, std::vector<Route> routes, const Places& places,
                            Safety safety, Need need = Need::listed);

}  // namespace stagehand
