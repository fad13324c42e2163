#include "tirc/ir/build.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/reader.h"

namespace tirc::python {
namespace {

/// What follows `in`.
class LoopHeader : public Header {
 public:
  std::string describe() const override { return "the range of a `for` loop"; }

  std::vector<Range> ranges;
  /// Null for 1.
  Expr step;
  LoopKind kind = LoopKind::Serial;
  std::string thread;
  Annotations annotations;
  bool isGrid = false;
};

/// `T.env_thread(...)`. Each launch after the first gives it a new variable.
class Thread : public Object {
 public:
  Thread(Var var, std::string tag) : index(std::make_unique<Var>(std::move(var))), tag(std::move(tag)) {}
  std::string describe() const override { return "a thread"; }
  std::optional<Value> asOperand() const override { return Value{Expr(*index)}; }

  std::unique_ptr<Var> index;
  std::string tag;
};

Range inType(const Range& range, const Argument* type) {
  if (!type || type->value.isNone()) return range;
  DType wanted = type->value.toType();
  return {convert({range.min}, wanted), convert({range.extent}, wanted)};
}

}  // namespace

Value Reader::loopHeader(std::string_view name, const Call& call) {
  bool isThread = name == "thread_binding";
  auto given =
      call.bind(name == "range" ? "range" : fmt::format("T.{}", name),
                {"start", "stop", isThread ? "thread" : "step", "annotations", "dtype", "unroll"}, 1);
  for (const Argument*& argument : given) {
    if (argument && argument->value.isNone() && &argument != given.data()) argument = nullptr;
  }
  if (isThread && !given[2] && given[1] && given[1]->value.as<std::string>()) std::swap(given[1], given[2]);
  if (isThread && !given[2]) throw error("bad-argument", "`T.thread_binding` needs the argument `thread`");

  auto header = std::make_shared<LoopHeader>();
  Range range =
      given[1] ? rangeBetween(given[0]->value, given[1]->value) : rangeBetween({int64_t{0}}, given[0]->value);
  header->ranges = {inType(range, given[4])};
  if (isThread) {
    header->thread = given[2]->value.toString();
  } else if (given[2] && given[2]->value.integer() != 1) {
    header->step = convert({toIndex(given[2]->value)}, header->ranges[0].min.type());
    if (header->step.is(0)) throw error("bad-argument", "a loop's step cannot be zero");
  }
  if (given[3]) header->annotations = toAnnotations(given[3]->value);
  bool isUnrolled = name == "unroll" || (given[5] && given[5]->value.as<bool>() && given[5]->value.toBool());
  header->kind = isThread               ? LoopKind::ThreadBinding
                 : name == "parallel"   ? LoopKind::Parallel
                 : name == "vectorized" ? LoopKind::Vectorized
                 : isUnrolled           ? LoopKind::Unrolled
                                        : LoopKind::Serial;
  return {std::shared_ptr<const Object>(std::move(header))};
}

Value Reader::gridHeader(std::string_view, const Call& call) {
  size_t count = call.positionalCount();
  Call options{
      *this, {call.arguments.begin() + static_cast<ptrdiff_t>(count), call.arguments.end()}, call.location};
  const Argument* type = options.bind("T.grid", {"dtype"}, 0)[0];
  auto header = std::make_shared<LoopHeader>();
  header->isGrid = true;
  for (const Argument& argument : std::span(call.arguments).first(count)) {
    const Sequence* bounds = argument.value.sequence();
    bool isPair = bounds && bounds->items.size() == 2;
    header->ranges.push_back(inType(isPair ? rangeBetween(bounds->items[0], bounds->items[1])
                                           : rangeBetween({int64_t{0}}, argument.value),
                                    type));
  }
  return {std::shared_ptr<const Object>(std::move(header))};
}

void Reader::readFor(const Node& statement) {
  const Node& target = statement[0];
  loopHeader_ = statement[1].kind == Syntax::Call ? statement[1].span.begin : 0;
  Value iterable = evaluate(statement[1]);
  const auto* header = iterable.object<LoopHeader>();
  if (!header) {
    // A loop over a Python list is unrolled as it is read.
    if (!iterable.sequence())
      throw expected("`range`, `T.grid` or the like", iterable).at(locate(statement[1].span));
    for (const Value& item : itemsOf(iterable)) {
      emit(nested([&] {
        assign(target, item);
        readStatements(statement[2].children);
      }));
    }
    return;
  }
  emit(nested([&] {
    std::vector<Value> indices;
    for (Range range : header->ranges) {
      Var var(nameAt(target, indices.size(), "i"), range.min.type());
      indices.push_back({header->step ? range.min + var * header->step : var});
      if (header->step) {
        bool descends = header->step.constant().value_or(1) < 0;
        range = rangeOf(descends ? ceilDiv(0 - range.extent, 0 - header->step)
                                 : ceilDiv(range.extent, header->step));
      }
      draft_->ranges.emplace(var, range);
      open(For{.var = var,
               .min = range.min,
               .extent = range.extent,
               .loopKind = header->kind,
               .thread = header->thread,
               .annotations = header->annotations,
               .span = {statement.span.begin, statement[1].span.end}});
    }
    bool isSingle = indices.size() == 1 && (target.kind == Syntax::Name || !header->isGrid);
    assign(target, isSingle ? indices.front() : makeList(std::move(indices)));
    readStatements(statement[2].children);
  }));
}

Value Reader::environmentThread(std::string_view, const Call& call) {
  auto given = call.bind("T.env_thread", {"thread_tag", "dtype"}, 1);
  Var index(nameFor(call, "thread"), given[1] ? given[1]->value.toType() : kInt32);
  return makeObject<Thread>(std::move(index), given[0]->value.toString());
}

Value Reader::launchThread(std::string_view, const Call& call) {
  auto given = call.bind("T.launch_thread", {"thread", "extent"}, 2);
  const auto* thread = given[0]->value.object<Thread>();
  Range range = rangeBetween({int64_t{0}}, given[1]->value);
  Var var = thread ? *thread->index : Var(nameFor(call, "thread"), range.min.type());
  if (draft_->ranges.contains(var)) var = *thread->index = Var(var.name(), var.type());
  range = rangeOf(convert({range.extent}, var.type()));
  draft_->ranges.emplace(var, range);
  open(For{.var = var,
           .min = range.min,
           .extent = range.extent,
           .loopKind = LoopKind::ThreadBinding,
           .thread = thread ? thread->tag : given[0]->value.toString(),
           .span = call.location.span});
  return {Expr(var)};
}

}  // namespace tirc::python
