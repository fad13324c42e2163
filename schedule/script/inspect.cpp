#include "tirc/schedule/script/inspect.h"

#include <map>

#include "tirc/schedule/script/values.h"

namespace tirc {
namespace {

using python::Value;

/// An object that is nothing but its attributes.
class Record : public python::Object {
 public:
  using Attributes = std::map<std::string_view, Value>;

  Record(std::string_view description, Attributes attributes)
      : description_(description), attributes_(std::move(attributes)) {}

  std::string describe() const override { return std::string(description_); }

  std::optional<Value> attribute(std::string_view name) const override {
    auto found = attributes_.find(name);
    return found == attributes_.end() ? std::nullopt : std::optional(found->second);
  }

  std::vector<std::string> attributeNames() const override {
    std::vector<std::string> names;
    for (const auto& entry : attributes_) names.emplace_back(entry.first);
    return names;
  }

 private:
  std::string_view description_;
  Attributes attributes_;
};

Value record(std::string_view description, Record::Attributes attributes) {
  return python::makeObject<Record>(description, std::move(attributes));
}

Value view(const Buffer& buffer) { return {buffer}; }

Value view(const Region& region) { return python::makeObject<python::RegionObject>(region); }

Value view(const BlockIter& iter) {
  // TVM's IterVar.DataPar, CommReduce, Ordered and Opaque.
  constexpr int64_t kTvmKinds[] = {0, 2, 3, 4};
  return record("a block iterator",
                {{"var", {Expr(iter.var)}},
                 {"dom", record("a range", {{"min", {iter.domain.min}}, {"extent", {iter.domain.extent}}})},
                 {"iter_type", {kTvmKinds[static_cast<int>(iter.kind)]}}});
}

template <class T>
Value view(const std::vector<T>& items) {
  std::vector<Value> values;
  for (const T& item : items) values.push_back(view(item));
  return python::makeList(std::move(values));
}

Value view(const For& loop) {
  return record("a loop's node", {{"loop_var", {Expr(loop.var)}},
                                  {"min", {loop.min}},
                                  {"extent", {loop.extent}},
                                  {"kind", {static_cast<int64_t>(loop.loopKind)}},
                                  {"annotations", toValue(loop.annotations)}});
}

Value view(const Block& block) {
  return record("a block's node", {{"name_hint", {block.name}},
                                   {"iter_vars", view(block.iters)},
                                   {"reads", view(block.reads)},
                                   {"writes", view(block.writes)},
                                   {"alloc_buffers", view(block.allocations)},
                                   {"init", block.init ? record("a statement", {}) : Value{}},
                                   {"annotations", toValue(block.annotations)}});
}

}  // namespace

Value inspect(const Schedule& schedule, const Value& handle) {
  if (handle.as<std::string>()) return view(schedule.get(BlockRef(handle.toString())));
  if (handle.integer()) return handle;
  const auto* object = handle.object<HandleObject>();
  if (!object) {
    throw error("bad-argument", "`get` takes a block, a loop or a sampled integer, not {}",
                handle.describe());
  }
  return std::visit(Overloaded{[](const IntArg& number) { return Value{*number.value}; },
                               [&](const auto& ref) { return view(schedule.get(ref)); }},
                    object->handle);
}

}  // namespace tirc
