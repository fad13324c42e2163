#include "steps.h"

#include <fmt/format.h>

#include <map>
#include <numeric>

#include "tirc/schedule/arguments.h"
#include "tirc/schedule/edit.h"
#include "tirc/schedule/primitives/queries.h"

namespace tirc::property {
namespace {

using fmt::format;

template <class T>
std::string listOf(const std::vector<T>& items) {
  return format("[{}]", fmt::join(items, ", "));
}

class StepWriter {
 public:
  StepWriter(Random& random, const Function& function, std::string_view method)
      : random_(random), function_(function), method_(method) {
    walk(function.body, [&](const Stmt& stmt) {
      if (stmt.as<Block>() && !stmt.same(function.body)) blocks_.push_back(stmt);
    });
    focus_ = random.pick(blocks_);
    for (int tries = 0; tries < 4 && !isPromising(); ++tries) focus_ = random.pick(blocks_);
  }

  std::string write(const std::vector<Field>& fields) {
    std::vector<std::string> arguments;
    mapsBuffer_ = mappedBuffer(fields) != nullptr;
    for (const Field& field : fields) {
      std::string value =
          std::visit([&](const auto* current) { return argument(field, *current); }, field.pointer);
      if (value.empty()) continue;
      arguments.push_back(field.flags & Field::Variadic ? value : format("{}={}", field.name, value));
    }
    std::string call = format("sch.{}({})", method_, fmt::join(arguments, ", "));
    if (method_ == "rolling_buffer" && random_.percent(70)) {
      return format("sch.compute_at({}, {}); {}", blockText(focus_),
                    loopText(neighbour(1), random_.between(0, 1)), call);
    }
    if (method_ != "unannotate") return call;
    return format("sch.annotate({}, ann_val=1); {}", fmt::join(arguments, ", "), call);
  }

 private:
  const Block& block() const { return focus_.to<Block>(); }
  Path pathTo(const Stmt& stmt) const { return findPath(function_.body, stmt.id()); }

  /// Whether the focus is the kind of block that the step is for, which some steps would seldom meet by
  /// chance.
  bool isPromising() const {
    if (method_ == "rfactor" || method_.find("reduction") != std::string_view::npos)
      return bool{block().init};
    if (method_ == "tensorize") return block().name == "Z";
    if (method_.starts_with("reverse_") || method_ == "cache_inplace") return !focus_.same(blocks_.front());
    if (method_.starts_with("compute_") || method_ == "rolling_buffer") return !focus_.same(blocks_.back());
    const auto* store = block().body.as<Store>();
    return method_ != "decompose_padding" || (store && store->value.op() == Op::IfThenElse);
  }

  std::string blockText(const Stmt& stmt) const {
    const std::string& name = stmt.to<Block>().name;
    if (blocksNamed(function_, name).size() == 1) return format("\"{}\"", name);
    Stmt scope = scopeOf(pathTo(stmt)).back();
    std::vector<Stmt> siblings = childBlocks(scope);
    return format("sch.get_child_blocks({})[{}]", blockText(scope),
                  std::ranges::find(siblings, stmt.id(), &Stmt::id) - siblings.begin());
  }

  int depthOf(const Stmt& stmt) const { return static_cast<int>(loopsAbove(pathTo(stmt)).size()); }
  std::string loopText(const Stmt& stmt, int depth) const {
    return format("sch.get_loops({})[{}]", blockText(stmt), depth);
  }

  /// A block that comes `step` places after the focus, or as near to that as there is one.
  Stmt neighbour(int step) const {
    auto position = std::ranges::find(blocks_, focus_.id(), &Stmt::id) - blocks_.begin();
    return blocks_[std::clamp<int64_t>(position + step, 0, std::ssize(blocks_) - 1)];
  }

  std::string argument(const Field& field, const BlockRef& /*unused*/) {
    if (field.name == "scope_block") return "\"root\"";
    return blockText(field.name == "epilogue_block" ? neighbour(1) : focus_);
  }

  std::string argument(const Field& /*unused*/, const LoopRef& /*unused*/) {
    Stmt owner = focus_;
    if (method_.ends_with("compute_at")) {
      int direction = method_.starts_with("reverse") ? -1 : 1;
      owner = neighbour(direction * random_.oneOf({1, 1, 1, 2, -1}));
      if (direction > 0 && random_.percent(10))
        return format("sch.sample_compute_location({})", blockText(focus_));
    }
    int last = std::max(depthOf(owner) - 1, 0);
    bool prefersInner = method_ == "vectorize" || method_ == "rfactor";
    return loopText(owner, prefersInner && random_.percent(60) ? last : random_.between(0, last));
  }

  std::string argument(const Field& field, const BlockOrLoop& /*unused*/) {
    return random_.percent(60) ? argument(field, BlockRef()) : argument(field, LoopRef());
  }

  std::string argument(const Field& field, const LoopOrBlocks& /*unused*/) {
    return random_.percent(80) ? argument(field, LoopRef())
                               : listOf(std::vector{blockText(focus_), blockText(neighbour(1))});
  }

  std::string argument(const Field& /*unused*/, const std::vector<BlockRef>& /*unused*/) {
    return random_.percent(75) ? "" : listOf(std::vector{blockText(neighbour(random_.between(0, 1)))});
  }

  std::string argument(const Field& /*unused*/, const std::vector<LoopRef>& /*unused*/) {
    int last = std::max(depthOf(focus_) - 1, 0);
    int first = random_.between(0, std::max(last - 1, 0));
    std::vector<std::string> loops;
    for (int depth = first; depth <= last && loops.size() < random_.between(2, 4); ++depth) {
      loops.push_back(loopText(focus_, depth));
    }
    if (method_ == "merge")
      loops = {loopText(focus_, first), loopText(neighbour(random_.oneOf({1, 1, 2, -1})), first)};
    if (method_ == "reorder") random_.shuffle(loops);
    return format("{}", fmt::join(loops, ", "));
  }

  std::string argument(const Field& /*unused*/, const std::vector<IntArg>& /*unused*/) {
    std::vector<std::string> factors(random_.oneOf({2, 2, 2, 3}));
    for (std::string& factor : factors)
      factor = random_.oneOf({"1", "2", "2", "3", "4", "4", "5", "8", "16"});
    if (random_.percent(90)) factors[random_.percent(70) ? 0 : factors.size() - 1] = "None";
    return listOf(factors);
  }

  /// Chooses the buffer that later arguments refer to.
  void chooseBuffer(std::optional<Side> side) {
    side_ = side.value_or(block().reads.empty() || random_.percent(50) ? Side::Write : Side::Read);
    const std::vector<Region>& regions = side_ == Side::Read ? block().reads : block().writes;
    position_ = regions.empty() ? 0 : random_.between(0, regions.size() - 1);
    buffer_ = regions.empty() ? function_.params.front().buffer : regions[position_].buffer;
  }

  std::string argument(const Field& field, const BufferRef& /*unused*/) {
    chooseBuffer(requiredSide(field));
    if (random_.percent(30)) return format("\"{}\"", buffer_->name);
    return requiredSide(field) ? std::to_string(position_) : format("(\"{}\", {})", nameOf(side_), position_);
  }

  std::string argument(const Field& /*unused*/, Side /*unused*/) { return format("\"{}\"", nameOf(side_)); }

  std::string argument(const Field& /*unused*/, const AnnotationArg& /*unused*/) {
    return random_.oneOf({"1", "True", "0.5", "\"text\"", "[1, \"a\"]", "{\"k\": 2}",
                          "sch.sample_categorical([0, 16], [1, 1])"});
  }

  /// The whole buffer, which is a true claim.
  std::string wholeRanges() const {
    std::string ranges;
    for (const Expr& extent : buffer_->shape) ranges += format("(0, {}), ", extent.constant().value_or(1000));
    return format("lambda *v: [{}]", ranges);
  }

  std::string argument(const Field& field, const IndexMap& /*unused*/) {
    if (field.flags & Field::Ranges) return wholeRanges();
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    for (size_t index = 0; index < (mapsBuffer_ ? buffer_.rank() : block().iters.size()); ++index) {
      inputs.push_back(format("x{}", index));
      bool isUsed = !buffer_ || mapsBuffer_ || usesIterator(block().iters[index].var);
      if (isUsed) outputs.push_back(inputs.back());
    }
    for (int left = random_.between(0, 2); left > 0 && !outputs.empty(); --left) changeOutputs(outputs);
    if (random_.percent(60)) random_.shuffle(outputs);
    if (mapsBuffer_ && outputs.size() > 1 && random_.percent(8))
      outputs.insert(outputs.begin() + 1, "IndexMap.AXIS_SEPARATOR");
    return format("lambda {}: {}", fmt::join(inputs, ", "), listOf(outputs));
  }

  bool usesIterator(const Var& var) const {
    const std::vector<Region>& regions = side_ == Side::Read ? block().reads : block().writes;
    return regions.empty() ||
           std::ranges::any_of(regions[position_].ranges, [&](const Range& r) { return uses(r.min, var); });
  }

  /// Splits, shifts, fuses or skews a result. Some of the fusions collide.
  void changeOutputs(std::vector<std::string>& outputs) {
    size_t index = random_.between(0, outputs.size() - 1);
    std::string old = outputs[index];
    int form = random_.between(0, 9);
    int factor = random_.oneOf({2, 2, 3, 4, 4, 8});
    if (form < 6 || index + 1 == outputs.size()) {
      if (form == 0) old = format("({} + {})", old, random_.between(1, 3));
      outputs[index] = format("({} // {})", old, factor);
      outputs.push_back(format("({} % {})", old, factor));
    } else if (form < 9) {
      outputs[index] = format("({} * {} + {})", old, random_.between(2, 9), outputs[index + 1]);
      outputs.erase(outputs.begin() + index + 1);
    } else {
      outputs[index] = format("({} {} {})", old, random_.oneOf({"+", "^"}), outputs[index + 1]);
    }
  }

  std::string argument(const Field& /*unused*/, const PadValue& /*unused*/) {
    std::string one = buffer_->type.isFloat() ? "1.0" : "1";
    std::string ofIndex = format("lambda *x: T.Cast(\"{}\", x[0])", buffer_->type.name());
    return random_.oneOf<std::string>({"", one, one, "T.undef", ofIndex});
  }

  std::string argument(const Field& field, bool /*unused*/) {
    // tirc refutes a false promise about constant sizes, and has to believe one about a symbolic size.
    bool isPromise = field.name == "disable_predication" || field.name == "assume_injective_transform";
    if (isPromise) return symbolicSizes(function_).empty() && random_.percent(10) ? "True" : "";
    return random_.oneOf({"", "", "True", "False"});
  }

  std::string argument(const Field& field, int64_t /*unused*/) {
    if (field.name == "buffer_index") {
      chooseBuffer(std::nullopt);
      return std::to_string(position_);
    }
    if ((field.flags & Field::Optional) && random_.percent(70)) return "";
    if (field.name == "index") return std::to_string(random_.between(-2, 1));
    if (field.name.ends_with("axis")) return std::to_string(random_.between(-1, 1));
    return std::to_string(field.name == "offset" ? random_.between(0, 1) : random_.between(1, 4));
  }

  std::string argument(const Field& field, const std::string& /*unused*/) {
    const std::map<std::string_view, std::string> choices = {
        {"ann_key", random_.oneOf({"note", "pragma_auto_unroll_max_step"})},
        {"buf_type", random_.oneOf({"read", "write"})},
        // A wider type holds every value.
        {"dtype", buffer_ && buffer_->type.isFloat() ? "float64" : "int64"},
        {"name", block().name},
        {"storage_scope", random_.oneOf({"global", "local", "shared"})},
        {"tensor_intrin", "dot_16x4_vnni"},
        {"thread_axis", random_.oneOf({"blockIdx.x", "threadIdx.x"})}};
    return choices.contains(field.name) ? format("\"{}\"", choices.at(field.name)) : "";
  }

  std::string argument(const Field& field, const std::vector<int64_t>& /*unused*/) {
    std::vector<int> numbers(block().iters.size());
    if (field.name == "padding") {
      for (int& number : numbers) number = random_.oneOf({1, 2, 4, 5});
    } else if (field.name == "new_order") {
      std::iota(numbers.begin(), numbers.end(), 0);
      random_.shuffle(numbers);
    } else {
      numbers = {random_.between(0, 1)};
    }
    return listOf(numbers);
  }

  static std::string argument(const Field& /*unused*/, const std::vector<double>& /*unused*/) {
    return "[1.0]";
  }

  /// A decision is left to be drawn.
  template <class T>
  static std::string argument(const Field& /*unused*/, const std::optional<T>& /*unused*/) {
    return "";
  }

  Random& random_;
  const Function& function_;
  std::string_view method_;
  std::vector<Stmt> blocks_;
  Stmt focus_;
  bool mapsBuffer_ = false;
  Buffer buffer_;
  Side side_ = Side::Read;
  int position_ = 0;
};

}  // namespace

const Primitive& randomPrimitive(Random& random) {
  if (random.percent(50)) return random.pick(allPrimitives());
  return *findPrimitiveByMethod(random.oneOf({"split",
                                              "split",
                                              "split",
                                              "fuse",
                                              "reorder",
                                              "reorder",
                                              "parallel",
                                              "vectorize",
                                              "vectorize",
                                              "unroll",
                                              "compute_at",
                                              "compute_at",
                                              "compute_at",
                                              "reverse_compute_at",
                                              "reverse_compute_at",
                                              "compute_inline",
                                              "reverse_compute_inline",
                                              "cache_read",
                                              "cache_write",
                                              "decompose_reduction",
                                              "rfactor",
                                              "transform_layout",
                                              "blockize",
                                              "rolling_buffer"}));
}

std::string randomStep(Random& random, const Function& function, const Primitive& primitive) {
  std::unique_ptr<Step> step = primitive.make();
  return StepWriter(random, function, primitive.info->method).write(step->fields());
}

}  // namespace tirc::property
