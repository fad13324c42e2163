#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "tirc/ir/build.h"
#include "tirc/schedule/arguments.h"
#include "tirc/schedule/registry.h"
#include "tirc/schedule/script/values.h"
#include "tirc/schedule/trace/graph.h"
#include "tirc/schedule/trace/json_text.h"
#include "tirc/schedule/trace/progress.h"

namespace tirc {
namespace {

using python::Value;

bool isArrayOf(const Json& value, size_t size) { return value.is_array() && value.size() == size; }

bool isGraph(const Json& value) {
  return value.is_string() && value.get_ref<const std::string&>().starts_with('{');
}

/// Rewrites the rows whose arguments an old release laid out differently. Those that are only shorter need
/// none.
void upgradeRow(std::string_view kind, Json& inputs, Json& attrs) {
  if (kind == "TransformLayout" && inputs.size() == 1 && attrs.size() > 2) {
    inputs.push_back(std::move(attrs[2]));
    attrs.erase(2);
  }
  if (kind == "CacheIndex" && attrs.size() == 1 && attrs[0].is_number()) attrs[0] = "global";
}

/// Applies the rows of one trace, and keeps what their output names stand for.
class RowReader {
 public:
  explicit RowReader(Progress& progress) : progress_(progress) {}

  void apply(Json& row, const Json* decision) {
    if (!isArrayOf(row, 4) || !row[0].is_string() || !row[1].is_array() || !row[2].is_array() ||
        !row[3].is_array() || !std::ranges::all_of(row[3], &Json::is_string)) {
      throw error("bad-trace", "an instruction must be [kind, inputs, attrs, output names]");
    }
    std::unique_ptr<Step> step = primitiveOf(row[0]).make();
    kind_ = step->info().kind;
    upgradeRow(kind_, row[1], row[2]);
    std::vector<Field> fields = step->fields();
    FieldAssigner assigner(progress_.schedule, fields, nullptr);
    Cursor inputs{row[1], true};
    Cursor attrs{row[2], false};
    for (const Field& field : fields) {
      if (field.role != Field::Role::Decision) {
        assigner.assign(field, take(field, field.role == Field::Role::Input ? inputs : attrs));
      } else if (decision) {
        assigner.assign(field, decode(*std::exchange(decision, nullptr), false));
      }
    }
    for (const Cursor& cursor : {inputs, attrs}) {
      if (cursor.next == cursor.values.size()) continue;
      throw error("bad-trace", "{} takes {} {}, not {}", kind_, cursor.next, cursor.name(),
                  cursor.values.size());
    }
    if (decision && !decision->is_null()) throw error("bad-decision", "{} takes no decision", kind_);
    name(progress_.run(std::move(step), /*isSaved=*/true), row[3]);
  }

 private:
  struct Cursor {
    const Json& values;
    bool isInput;
    size_t next = 0;

    std::string_view name() const { return isInput ? "inputs" : "attrs"; }
  };

  static const Primitive& primitiveOf(const std::string& kind) {
    if (const Primitive* primitive = findPrimitiveByKind(kind)) return *primitive;
    std::vector<std::string> kinds;
    for (const Primitive& primitive : allPrimitives()) kinds.emplace_back(primitive.info->kind);
    throw error("unknown-primitive", "there is no instruction kind `{}`", kind)
        .help(suggestName(kind, kinds));
  }

  Value take(const Field& field, Cursor& cursor) const {
    auto next = [&] {
      if (cursor.next == cursor.values.size()) {
        if (field.flags & Field::Optional) return Value{};
        throw error("bad-trace", "the {} of {} lack `{}`", cursor.name(), kind_, field.name);
      }
      const Json& value = cursor.values[cursor.next++];
      bool takesMap = std::holds_alternative<IndexMap*>(field.pointer) ||
                      std::holds_alternative<PadValue*>(field.pointer);
      return takesMap && isGraph(value) ? indexMap(value) : decode(value, cursor.isInput);
    };
    if (field.flags & (Field::Spread | Field::Variadic)) {
      std::vector<Value> rest;
      while (cursor.next < cursor.values.size()) rest.push_back(next());
      return python::makeList(std::move(rest));
    }
    Value value = next();
    bool hasSide = std::holds_alternative<BufferRef*>(field.pointer) && !requiredSide(field);
    return hasSide ? python::makeTuple({next(), std::move(value)}) : value;
  }

  Value indexMap(const std::string& graph) const {
    return python::makeObject<MapObject>(readIndexMapGraph(graph, [&](const std::string& name) -> Expr {
      auto known = variables_.find(name);
      const auto* handle = known == variables_.end() ? nullptr : known->second.object<HandleObject>();
      if (handle && handle->asOperand()) return handle->asOperand()->toExpr();
      std::vector<Var> sizes = symbolicSizes(progress_.schedule.function());
      auto size = std::ranges::find(sizes, name, &Var::name);
      return size == sizes.end() ? Expr{} : *size;
    }));
  }

  /// Among the inputs, a string is a variable's name unless it holds its own quotes.
  Value decode(const Json& value, bool isInput, int depth = 0) const {
    constexpr int kMaxDepth = 32;
    if (depth > kMaxDepth) throw error("bad-trace", "an argument is nested more than {} deep", kMaxDepth);
    if (value.is_boolean()) return {value.get<bool>()};
    if (value.is_number_integer()) return {value.get<int64_t>()};
    if (value.is_number()) return {value.get<double>()};
    if (value.is_string()) return isInput ? input(value) : Value{value.get<std::string>()};
    std::vector<Value> keys;
    std::vector<Value> items;
    for (const auto& item : value.items()) {
      if (value.is_object()) keys.push_back({item.key()});
      items.push_back(decode(item.value(), isInput && value.is_array(), depth + 1));
    }
    if (value.is_object())
      return {std::make_shared<python::Dict>(python::Dict{std::move(keys), std::move(items)})};
    return value.is_null() ? Value{} : python::makeList(std::move(items));
  }

  Value input(const std::string& text) const {
    if (text.size() >= 2 && text.starts_with('"') && text.ends_with('"'))
      return {text.substr(1, text.size() - 2)};
    if (auto known = variables_.find(text); known != variables_.end()) return known->second;
    if (text == "None") return {};
    throw error("bad-trace", "no earlier step defines `{}`", text);
  }

  void name(const std::vector<Output>& outputs, const Json& names) {
    if (outputs.size() != names.size()) {
      throw error("trace-mismatch", "{} gives {} {} here, but the trace expects {}", kind_, outputs.size(),
                  outputs.size() == 1 ? "result" : "results", names.size())
          .help("the trace was recorded for a kernel with other loops or blocks");
    }
    for (size_t index = 0; index < outputs.size(); ++index)
      variables_[names[index]] = toValue(outputs[index]);
  }

  Progress& progress_;
  std::string_view kind_;
  std::map<std::string, Value> variables_;
};

/// A JSON value in a file. Positions are worked out only when a diagnostic needs one.
struct Place {
  Location top;
  /// For each level down from `top`, how many arrays come before this one among its siblings.
  std::vector<size_t> path;

  Place operator[](size_t index) const {
    Place inner = *this;
    inner.path.push_back(index);
    return inner;
  }

  Location locate() const {
    Location location = top;
    for (size_t index : path) {
      std::vector<Span> inner =
          bracketedSpans(top.source->text, {location.span.begin + 1, location.span.end - 1});
      if (index >= inner.size()) break;
      location.span = inner[index];
    }
    return location;
  }
};

void applyTrace(Progress& progress, Json& trace, const Place& place) {
  if (!isArrayOf(trace, 2) || !trace[0].is_array() || !trace[1].is_array()) {
    bool isWorkload = isArrayOf(trace, 2) && trace[0].is_string();
    throw error("bad-trace", "a trace must be [instructions, decisions]")
        .at(place.locate())
        .help(isWorkload ? "this is a database's workloads; the traces are in database_tuning_record.json"
                         : "");
  }
  Json& rows = trace[0];
  std::vector<const Json*> decisions(rows.size());
  for (size_t index = 0; index < trace[1].size(); ++index) {
    const Json& entry = trace[1][index];
    if (!isArrayOf(entry, 2) || !entry[0].is_number_unsigned() || entry[0].get<size_t>() >= rows.size()) {
      throw error("bad-decision", "a decision must be [position of an instruction, value]")
          .at(place[1][index].locate());
    }
    decisions[entry[0].get<size_t>()] = &entry[1];
  }
  RowReader reader(progress);
  for (size_t index = 0; index < rows.size() && !progress.isDone(); ++index) {
    try {
      reader.apply(rows[index], decisions[index]);
    } catch (Error& refusal) {
      blameStep(refusal, place[0][index].locate(), fmt::format("step {} of the trace", index + 1));
      throw;
    }
  }
}

/// `[workload, [trace, run_secs, target, args_info]]`
bool isRecord(const Json& value) {
  return isArrayOf(value, 2) && value[0].is_number_unsigned() && value[1].is_array() && !value[1].empty();
}

constexpr double kFailedSeconds = 1e10;

/// A record that was never measured ranks after those that were, and before those that failed.
double meanSeconds(const Json& record) {
  const Json& body = record[1];
  if (body.size() < 2 || !body[1].is_array() || body[1].empty()) return kFailedSeconds / 2;
  double total = 0;
  for (const Json& run : body[1]) {
    if (!run.is_number() || run.get<double>() >= kFailedSeconds) return kFailedSeconds;
    total += run.get<double>();
  }
  return total / static_cast<double>(body[1].size());
}

struct Record {
  Json value;
  Place place;
};

Record& chooseRecord(std::map<size_t, Record>& fastest, std::optional<size_t> workload,
                     const Source& source) {
  auto chosen = workload ? fastest.find(*workload) : fastest.size() == 1 ? fastest.begin() : fastest.end();
  if (chosen == fastest.end()) {
    std::vector<std::string> numbers;
    for (const auto& entry : fastest) numbers.push_back(std::to_string(entry.first));
    throw error("choose-workload", "{} has records for the workloads {}", source->path, listNames(numbers))
        .help("choose one of them with --workload; each is a line of database_workload.json, counted from 0");
  }
  if (meanSeconds(chosen->second.value) >= kFailedSeconds) {
    throw error("bad-trace", "every record of workload {} is of a run that failed", chosen->first)
        .at(chosen->second.place.locate());
  }
  return chosen->second;
}

}  // namespace

void applyJson(Progress& progress, const Source& source) {
  std::string_view text = source->text;
  if (text.size() > UINT32_MAX) throw error("too-large", "{} is larger than 4 GiB", source->path);
  auto parse = [&](Span span) {
    return parseJson(text.substr(span.begin, span.end - span.begin), {source, span});
  };
  Span whole{0, static_cast<uint32_t>(text.size())};
  std::vector<Span> values = bracketedSpans(text, whole);
  if (values.size() <= 1) {
    Json value = parse(whole);
    Place place{{source, values.empty() ? whole : values.front()}};
    // TuningRecord.as_json() gives a record without its workload.
    if (isArrayOf(value, 4) && isArrayOf(value[0], 2)) return applyTrace(progress, value[0], place[0]);
    if (!isRecord(value)) return applyTrace(progress, value, place);
  }

  std::map<size_t, Record> fastest;
  for (Span span : values) {
    Record record{parse(span), {{source, span}}};
    if (!isRecord(record.value)) {
      throw error("bad-trace", "a tuning record must be [workload, [trace, run_secs, target, args_info]]")
          .at(record.place.locate());
    }
    Record& best = fastest[record.value[0].get<size_t>()];
    if (best.value.is_null() || meanSeconds(record.value) < meanSeconds(best.value)) best = std::move(record);
  }
  Record& chosen = chooseRecord(fastest, progress.options.workload, source);
  applyTrace(progress, chosen.value[1][0], chosen.place[0][0]);
}

}  // namespace tirc
