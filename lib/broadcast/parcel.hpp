// Files on their way from the first node of a job to the others: a pax archive, as a stream. It has
// some records, and then one tree.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "copy/listing.hpp"

namespace stagehand {

// Directories that links in a parcel may lead into, by a name that is the same on all nodes. Each
// node may have them at another path.
using Anchors = std::map<std::string, std::string>;

struct Parcel {
  Strings records;
  Listing tree;  // its top has the destination "/"
  Anchors anchors{};
};

using ParcelSink = std::function<Result<>(std::string_view bytes)>;
// Fills as much as it has, and gives how much. At the end that is 0.
using ParcelSource = std::function<Result<size_t>(std::span<char> into)>;

Result<> pack_parcel(const Parcel& parcel, const ParcelSink& sink);

struct ParcelContents {
  Strings records;
  Strings names;  // relative to the top
};

// Makes the tree in an empty directory.
Result<ParcelContents> unpack_parcel(const ParcelSource& source, const std::string& top,
                                     const Anchors& anchors);

}  // namespace stagehand
