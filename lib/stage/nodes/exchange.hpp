// The directory in the origin through which a job's script reaches large files of its other nodes.
// The script gets links to them, and may move or copy a link where it means the file.
#pragma once

#include "stage/workspace.hpp"

namespace stagehand {

// Only the user may enter it, since its files come from private directories too.
Result<> open_exchange(const Context& context);

// A later version has taken the place of the link to this file.
void note_superseded(const Workspace& workspace, const std::string& file);

// Once the results are back. Links in the origin become the files. A file stays if its link has
// gone from scratch and is not found, since that may have been moved anywhere. So does
// every one, if the script may have archived or copied the links.
void close_exchange(const Workspace& workspace);

}  // namespace stagehand
