#include <algorithm>

#include "harness.hpp"
#include "script/commands.hpp"
#include "script/expansion.hpp"

namespace stagehand {
namespace {

// With "?" before each command that may never run.
std::string outline(std::string_view script) {
  Strings all;
  for (const auto& [words, conditional, redirections, is_doubtful] : shell_commands(script)) {
    all.push_back((conditional ? "?" : "") + join(words, " "));
  }
  return join(all, "; ");
}

std::string expanded(const std::string& word) {
  Environment variables(Strings{"HOME=/home/a", "PWD=/here", "TWO=a b"});
  set_arguments(variables, {"/opt/bin/run", "x y", "z"});
  std::string fields = join(expand_words({word}, variables), "|");
  std::ranges::replace(fields, *kUntold, '?');
  return fields;
}

TEST(comments_documents_and_redirections_are_not_commands) {
  EXPECT_EQ(outline("# a\nb c#d # e\ncat <<-'END' >f 2>&1\ng\n\tEND\nh <i | j &"),
            "b c#d; cat; h; j");
  EXPECT_EQ(outline("echo 'a\nb' \"$(c \")\"; d)\" \\\n e"), "echo 'a\nb' \"$(c \")\"; d)\" e");
}

TEST(a_script_from_windows_has_the_same_commands) {
  EXPECT_EQ(outline("\xef\xbb\xbf#!/bin/sh\r\na \\\r\n b\r\nc\r\n"), "a b; c");
}

TEST(commands_in_branches_and_functions_are_conditional) {
  EXPECT_EQ(outline("if a; then b; elif c; then d; else e; fi; f"), "a; ?b; c; ?d; ?e; f");
  EXPECT_EQ(outline("case $x in a|b) c;; (d) e\nesac\nf"), "?c; ?e; f");
  EXPECT_EQ(outline("f() { a; }\nfunction g {\nb\n}\nfunction h() { c; }; d"), "?a; ?b; ?c; d");
  EXPECT_EQ(outline("a && b ||\n c\nd; [[ -f x && (y) ]] && { e; f; }; g"),
            "a; b; ?c; d; [[ -f x && (y) ]]; ?e; ?f; g");
  EXPECT_EQ(outline("for i in 1; do (a); done"), "for i in 1; (; a; )");
}

TEST(words_expand_as_far_as_they_can_be_told) {
  EXPECT_EQ(expanded("~/x"), "/home/a/x");
  EXPECT_EQ(expanded("$TWO\"$TWO\"'$TWO'"), "a|ba b$TWO");
  EXPECT_EQ(expanded("\"$@\""), "x y|z");
  EXPECT_EQ(expanded("${NONE:-$HOME}/$NONE/$(hostname)"), "/home/a/?/?");
  EXPECT_EQ(expanded("${0%/*}:`dirname $0`"), "/opt/bin:/opt/bin");
  EXPECT_EQ(expanded("$(cd \"$(dirname \"${BASH_SOURCE[0]}\")/..\" >/dev/null && pwd)"),
            "/opt/bin/..");
}

TEST(any_text_is_read_to_its_end) {
  const Strings pieces =
      split("case in esac ;; ( ) $( ${ } { \" ' ` \\ << < & | [[ ]] (( a= # $ x \n", " ");
  Random random;
  for (int round = 0; round < 3000; ++round) {
    std::string script;
    for (size_t i = random.below(24); i > 0; --i)
      script += random.pick(pieces) + random.word(" ", 0, 1);
    for (const auto& command : shell_commands(script)) {
      EXPECT(!command.words.empty() && !has(expand_words(command.words, {}), ""));
    }
  }
  EXPECT_EQ(shell_commands("a $" + std::string(100000, '(')).size(), 1);
}

}  // namespace
}  // namespace stagehand
