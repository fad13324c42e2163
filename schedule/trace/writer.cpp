#include "tirc/schedule/trace/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "llvm/ADT/StringExtras.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/arguments.h"
#include "tirc/schedule/registry.h"
#include "tirc/schedule/script/values.h"
#include "tirc/schedule/trace/graph.h"
#include "tirc/schedule/trace/history.h"
#include "tirc/schedule/trace/json_text.h"

namespace tirc {
namespace {

using python::Value;

bool hasDefaultValue(Step& step, size_t position) {
  std::unique_ptr<Step> fresh = findPrimitiveByKind(step.info().kind)->make();
  return python::equal(toValue(step.fields()[position]), toValue(fresh->fields()[position]));
}

/// A step's fields without the last ones that the release lacks, provided those have their default values.
std::vector<Field> fieldsToWrite(Step& step, const TraceStyle& style) {
  auto lacks = [&](std::string_view what) {
    return error("no-trace-form", "TVM 0.{} has no form for {}", style.dialect.release, what)
        .help("choose another --dialect, or write the trace in tirc's own format");
  };
  if (style.forTvm && !existsIn(style.dialect, step.info())) throw lacks(step.info().method);
  std::vector<Field> fields = step.fields();
  while (!fields.empty() && !existsIn(style.dialect, step.info(), fields.back())) {
    if (!hasDefaultValue(step, fields.size() - 1)) {
      if (style.forTvm) throw lacks(fmt::format("{} with `{}`", step.info().method, fields.back().name));
      break;
    }
    fields.pop_back();
  }
  return fields;
}

/// The map with inputs that can be written. Refuses what is more than scalar arithmetic.
IndexMap writable(IndexMap map) {
  auto isForeign = [](const Expr& node) {
    return node.as<Load>() || node.as<BufferData>() || node.as<StringImm>() || node.type().isVector();
  };
  for (const Expr& output : map.outputs) {
    if (!anyNode(output, isForeign)) continue;
    throw error("no-trace-form", "a trace cannot hold `{}` in an index map or a pad value", toText(output))
        .help("keep this schedule as a script");
  }
  if (map.inverse) map.inverse = std::make_shared<IndexMap>(writable(*map.inverse));
  return withFreeNames(std::move(map));
}

// The JSON form.

Json toJson(const Value& value, bool isInput, Dialect dialect) {
  if (const auto* handle = value.object<HandleObject>()) return variableName(handle->handle);
  if (const auto* map = value.object<MapObject>()) return writeIndexMapGraph(writable(map->map), dialect);
  if (const auto* text = value.as<std::string>()) return isInput ? '"' + *text + '"' : *text;
  if (const auto* real = value.as<double>()) return *real;
  if (value.isNone()) return isInput ? Json("None") : Json();
  if (const python::Sequence* sequence = value.sequence()) {
    Json items = Json::array();
    for (const Value& item : sequence->items) items.push_back(toJson(item, isInput, dialect));
    return items;
  }
  if (const python::Dict* dict = value.dict()) {
    Json entries = Json::object();
    for (size_t index = 0; index < dict->keys.size(); ++index) {
      entries[dict->keys[index].toString()] = toJson(dict->values[index], false, dialect);
    }
    return entries;
  }
  return value.toInteger();
}

/// Appends the entries that a field has in a row's inputs or attrs.
void appendField(Json& list, const Field& field, Dialect dialect) {
  auto* const* buffer = std::get_if<BufferRef*>(&field.pointer);
  if (buffer) {
    list.push_back((*buffer)->index);
    if (!requiredSide(field)) list.push_back(static_cast<int>(*(*buffer)->side));
  } else if (auto* const* side = std::get_if<Side*>(&field.pointer)) {
    list.push_back(static_cast<int>(**side));
  } else if (field.flags & Field::JsonBool) {
    list.push_back(*std::get<bool*>(field.pointer));
  } else {
    Json value = toJson(toValue(field), field.role == Field::Role::Input, dialect);
    if (!(field.flags & (Field::Spread | Field::Variadic))) value = Json::array({std::move(value)});
    list.insert(list.end(), value.begin(), value.end());
  }
}

std::vector<std::string> outputNames(const Instruction& instruction) {
  std::vector<std::string> names;
  for (const Output& output : instruction.outputs) names.push_back(variableName(output));
  return names;
}

std::string onLines(const std::vector<std::string>& items) {
  return items.empty() ? "[]" : fmt::format("[\n  {}\n ]", fmt::join(items, ",\n  "));
}

// The Python form.

std::string lambdaText(const IndexMap& map, bool isRanges, Dialect dialect) {
  std::vector<std::string> inputs;
  for (const Var& input : map.inputs) inputs.push_back(input.name());
  std::vector<std::string> results;
  for (size_t index = 0; index < map.outputs.size(); ++index) {
    std::string text = printExpr(map.outputs[index], dialect);
    if (isRanges) text = fmt::format("({}, {})", text, printExpr(map.outputs[++index], dialect));
    results.push_back(text + ",");
  }
  std::string text = fmt::format("lambda {}: ({})", fmt::join(inputs, ", "), fmt::join(results, " "));
  if (!map.inverse) return text;
  return fmt::format("tvm.{}.IndexMap.from_func({}, inverse_index_map={})", tirModuleIn(dialect), text,
                     lambdaText(*map.inverse, false, dialect));
}

std::string pythonText(const Value& value, const Field& field, Dialect dialect) {
  if (const auto* handle = value.object<HandleObject>()) return variableName(handle->handle);
  if (const auto* map = value.object<MapObject>()) {
    return lambdaText(writable(map->map), field.flags & Field::Ranges, dialect);
  }
  if (const auto* text = value.as<std::string>()) return tirc::quoted(*text);
  std::vector<std::string> parts;
  if (const python::Sequence* sequence = value.sequence()) {
    for (const Value& item : sequence->items) parts.push_back(pythonText(item, field, dialect));
    std::string items = llvm::join(parts, ", ");
    return field.flags & Field::Variadic ? items : sequence->isTuple ? "(" + items + ")" : "[" + items + "]";
  }
  if (const python::Dict* dict = value.dict()) {
    for (size_t index = 0; index < dict->keys.size(); ++index) {
      parts.push_back(pythonText(dict->keys[index], field, dialect) + ": " +
                      pythonText(dict->values[index], field, dialect));
    }
    return "{" + llvm::join(parts, ", ") + "}";
  }
  return value.str();
}

}  // namespace

std::string traceToJson(const Trace& trace, const TraceStyle& style) {
  constexpr int kMapIsAnInput = 12;
  std::vector<std::string> rows;
  std::vector<std::string> decisions;
  for (const auto& instruction : trace) {
    Step& step = *instruction->step;
    Json inputs = Json::array();
    Json attrs = Json::array();
    for (const Field& field : fieldsToWrite(step, style)) {
      if (field.role == Field::Role::Decision) {
        decisions.push_back(jsonText({rows.size(), toJson(toValue(field), false, style.dialect)}));
        continue;
      }
      bool wasAttr = style.dialect.release < kMapIsAnInput && step.info().kind == "TransformLayout" &&
                     std::holds_alternative<IndexMap*>(field.pointer);
      appendField(field.role == Field::Role::Input && !wasAttr ? inputs : attrs, field, style.dialect);
    }
    rows.push_back(jsonText(
        Json::array({kindIn(style.dialect, step.info()), inputs, attrs, outputNames(*instruction)})));
  }
  return fmt::format("[\n {},\n {}\n]\n", onLines(rows), onLines(decisions));
}

std::string argumentToPython(const Field& field, Dialect dialect) {
  Value value = toValue(field);
  const auto* text = value.as<std::string>();
  return text && text->empty() && (field.flags & Field::FunctionName) ? "None"
                                                                      : pythonText(value, field, dialect);
}

std::string instructionToPython(const Instruction& instruction, const TraceStyle& style) {
  Step& step = *instruction.step;
  std::vector<std::string> arguments;
  for (const Field& field : fieldsToWrite(step, style)) {
    std::string text = argumentToPython(field, style.dialect);
    if (text.empty() || (text == "[]" && (field.flags & Field::Optional))) continue;
    bool isPositional = field.flags & (Field::Variadic | Field::Positional);
    arguments.push_back(isPositional ? text : fmt::format("{}={}", field.name, text));
  }
  std::string targets = llvm::join(outputNames(instruction), ", ");
  if (step.returns() == Returns::List && instruction.outputs.size() == 1) targets += ",";
  return fmt::format("{}{}sch.{}({})", targets, targets.empty() ? "" : " = ",
                     methodIn(style.dialect, step.info()), fmt::join(arguments, ", "));
}

std::string traceToPython(const Trace& trace, const TraceStyle& style) {
  std::string text = fmt::format("# from tvm import {0}\ndef apply_trace(sch: {0}.Schedule) -> None:\n",
                                 tirModuleIn(style.dialect) == "tir" ? "tir" : "s_tir");
  for (const auto& instruction : trace)
    text += fmt::format("  {}\n", instructionToPython(*instruction, style));
  return trace.empty() ? text + "  pass\n" : text;
}

}  // namespace tirc
