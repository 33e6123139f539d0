// What the first node of a job says to its agents on the others, and what they answer. It travels
// as the standard input and output of a step.
#pragma once

#include "sys/record.hpp"
#include "sys/units.hpp"

namespace stagehand {

enum class Verb : uint8_t {
  hello,     // start staging. Words: the landing; text: the first node's context
  visit,     // serve a node that is staged or being staged. Words: the landing
  has,       // do you lack this cache entry? Words: key, id
  version,   // a parcel of a cache entry follows. Words: key, id, bytes
  inputs,    // a parcel of the scratch follows. Words: bytes
  piece,     // of a parcel: the text, or else so many bytes at the landing
  commit,    // end staging. Words: each CachedPath, and its cache entry's anchor
  match,     // which entries of --stage-out match something that the job made on your node?
  conclude,  // return your results. Words: the entries that match on any node
};

inline Strings names_of(Verb /*any*/) {
  return {"hello", "visit", "has", "version", "inputs", "piece", "commit", "match", "conclude"};
}

struct AgentRequest {
  Verb verb = Verb::hello;
  Strings words{};
  std::string text{};
  uint64_t landed = 0;
  Environment environment{};

  static void members(auto& self, auto each) {
    each("verb", self.verb);
    each("w", self.words);
    each("text", self.text);
    each("landed", self.landed);
    each("variable", self.environment);
  }
};

struct AgentReply {
  std::string node{};
  std::string error{};
  std::string said{};  // its standard error
  Strings words{};
  bool is_unfit = false;  // see NodeFault
  bool may_pass = false;

  static void members(auto& self, auto each) {
    each("node", self.node);
    each("unfit", self.is_unfit);
    each("may_pass", self.may_pass);
    each("error", self.error);
    each("said", self.said);
    each("w", self.words);
  }
};

// A parcel of up to this size travels as text. A larger one goes by sbcast.
inline constexpr size_t kLongestText = 64 * kKibibyte;

// srun mixes the long lines of its tasks, so an answer goes as lines of "@NODE +PART", and then
// "@NODE .".
inline constexpr size_t kLongestPart = 700;

}  // namespace stagehand
