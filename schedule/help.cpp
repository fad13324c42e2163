// The help text of the primitives, declared in registry.h.

#include <fmt/format.h>

#include "tirc/schedule/registry.h"
#include "tirc/schedule/trace/writer.h"

namespace tirc {
namespace {

std::string heading(Step& step) {
  std::vector<std::string> parameters;
  for (const Field& field : step.fields()) {
    parameters.push_back(fmt::format("{}{}", field.flags & Field::Variadic ? "*" : "", field.name));
    if (field.flags & Field::Optional) parameters.back() += "=" + argumentToPython(field);
  }
  return fmt::format("{}({})\n    {}{}\n", step.info().method, fmt::join(parameters, ", "),
                     step.info().summary, step.info().inTvm ? "" : " TVM does not have it.");
}

}  // namespace

std::string describePrimitives() {
  std::string text;
  for (const Primitive& primitive : allPrimitives()) text += heading(*primitive.make());
  return text;
}

std::string describePrimitive(std::string_view method) {
  const Primitive* primitive = findPrimitiveByMethod(method);
  if (!primitive) {
    std::vector<std::string> methods;
    for (const Primitive& known : allPrimitives()) methods.emplace_back(known.info->method);
    throw error("unknown-primitive", "there is no primitive called `{}`", method)
        .help(suggestName(method, methods));
  }
  std::unique_ptr<Step> step = primitive->make();
  std::string text = heading(*step) + "\n";
  for (const Field& field : step->fields()) text += fmt::format("    {:<27} {}\n", field.name, field.help);
  return text;
}

}  // namespace tirc
