// What the first node of a job says to its agents on the others, and what they answer. It travels
// as the standard input and output of a step.
#pragma once

#include "sys/record.hpp"
#include "sys/units.hpp"

namespace stagehand {

enum class Word : uint8_t {
  hello,     // start staging. Words: the landing, the origin, the owner; text: the context
  visit,     // the same, for a node that is staged or being staged. Words: the landing
  has,       // which of these cache entries do you lack? Words: key, id, key, id, ...
  version,   // a parcel of a cache entry follows. Words: key, id, bytes
  inputs,    // a parcel of the scratch follows. Words: bytes
  commit,    // end staging. Words: for each environment, its prefix and its cache entry's anchor
  changes,   // a parcel of changes follows. Words: bytes
  piece,     // of a parcel: the text, or else so many bytes at the landing
  weigh,     // how many bytes have you changed? With no change, the answer has no words
  gather,    // send your changes. Words: a directory in the origin, the bytes that may come from
             // each node; text: the nodes that are meant
  taken,     // those have arrived
  conclude,  // return what is left
};

inline Strings names_of(Word /*any*/) {
  return {"hello",   "visit", "has",   "version", "inputs", "commit",
          "changes", "piece", "weigh", "gather",  "taken",  "conclude"};
}

struct CrewOrder {
  Word word = Word::hello;
  Strings words{};
  std::string text{};
  uint64_t landed = 0;
  Environment environment{};

  static void members(auto& self, auto each) {
    each("word", self.word);
    each("w", self.words);
    each("text", self.text);
    each("landed", self.landed);
    each("variable", self.environment);
  }
};

struct CrewAnswer {
  std::string node{};
  std::string error{};
  std::string said{};  // its standard error
  Strings words{};
  std::string text{};
  bool is_unfit = false;  // see NodeFault
  bool may_pass = false;

  static void members(auto& self, auto each) {
    each("node", self.node);
    each("unfit", self.is_unfit);
    each("may_pass", self.may_pass);
    each("error", self.error);
    each("said", self.said);
    each("w", self.words);
    each("text", self.text);
  }
};

// A parcel of up to this size travels as text. A larger one goes by sbcast, or through the origin.
inline constexpr size_t kLongestText = 64 * kKibibyte;

// srun mixes the long lines of its tasks, so an answer goes as lines of "@NODE +PART", and then
// "@NODE .".
inline constexpr size_t kLongestPart = 700;

}  // namespace stagehand
