#include "stage/context.hpp"

#include "sys/path.hpp"
#include "sys/replace_file.hpp"

namespace stagehand {

// A plan that is too long to encode was refused before it came here.
static std::string to_field(const Plan& plan) { return encode_plan(plan).value_or(""); }
static Result<> from_field(const std::string& field, Plan& plan) {
  plan = TRY(decode_plan(field));
  return {};
}

static std::string to_field(const Spec& result) { return result.typed(); }
static Result<> from_field(const std::string& field, Spec& result) {
  const auto specs = TRY(parse_specs(field, Direction::out));
  if (specs.size() != 1) return fail("{} is not one result", excerpt(field));
  result = specs[0];
  return {};
}

namespace {

constexpr const char* kContextName = "context";

// Version 1 stored only the scratch and its identity.
Result<> add_layout(Fields& fields, const Run& run) {
  Layout layout = Layout::of(TRY(decode_plan(fields.get("plan"))), run.scratch_owner());
  Layout::members(layout, [&](const char* key, const auto& value) {
    if (!fields.find(key)) write_member(fields, key, value);
  });
  return {};
}

}  // namespace

Result<Context> read_context(const std::string& run) {
  const std::string path = text("{}/{}/{}", run, kWorkName, kContextName);
  Fields fields = TRY(Fields::decode_line(TRY(read_file(path)), path));
  if (!fields.find("keeper")) {
    if (const Run record = TRY(Run::load(run)); record.is_version_1())
      TRY(add_layout(fields, record));
  }
  Context context = TRY(record_in<Context>(fields, path));
  if (context.format > kRecordsFormat) return fail("{} needs a later stagehand", path);
  if (!context.origin.starts_with('/') || !context.layout.scratch.starts_with('/')) {
    return fail("{} is damaged: it lacks a directory", path);
  }
  return context;
}

Result<> write_context(const Dir& work, const Context& context) {
  return replace_file(work, kContextName, encode_record(context), 0600, Durability::cached);
}

std::string encode_context(const Context& context) { return encode_record(context); }

Result<Context> decode_context(std::string_view line) {
  return decode_record<Context>(line, "the job's context");
}

}  // namespace stagehand
