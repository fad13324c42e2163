#include "kernels.h"

#include <fmt/format.h>

#include <numeric>
#include <sstream>
#include <utility>

namespace tirc::property {
namespace {

using fmt::format;

/// `value`, or `n + value`.
struct Size {
  int value = 1;
  bool isSymbolic = false;

  int least() const { return value + (isSymbolic ? 1 : 0); }
  bool fitsIn(Size other) const {
    return isSymbolic ? other.isSymbolic && value <= other.value : value <= other.least();
  }
  friend bool operator==(Size, Size) = default;
};

struct Tensor {
  std::string name;
  std::string type;
  std::vector<Size> shape;
  bool isParameter = false;
};

struct Axis {
  std::string name;
  Size size;
  bool reduces = false;
};

/// What a block does. `init` is empty if it has none.
struct Assignment {
  std::string target;
  std::string value;
  std::string type;
  std::string init;
};

bool isFloat(const std::string& type) { return type.find("float") != std::string::npos; }

class KernelWriter {
 public:
  explicit KernelWriter(Random& random) : random_(random) {}

  std::string write() {
    tensors_.push_back(newTensor(randomShape(), true));
    if (random_.percent(3)) addDotProduct();
    for (int left = random_.oneOf({1, 2, 2, 3, 3, 4}); left > 0; --left) addStage(left == 1);

    bool hasViews = random_.percent(15);
    if (hasViews) goThroughViews();

    std::vector<std::string> parameters;
    std::string declarations = hasSymbol_ ? format("    n = T.{}()\n", indexType_) : "";
    for (const Tensor& tensor : tensors_) {
      if (!tensor.isParameter) continue;
      parameters.push_back(format("p{}: T.handle", tensor.name));
      declarations += format("    {0} = T.match_buffer(p{0}, {1}{2})\n", tensor.name, shapeAndType(tensor),
                             hasViews ? "" : stridesOf(tensor));
    }
    for (const Tensor& tensor : tensors_) {
      if (!tensor.isParameter)
        declarations += format("    {} = T.alloc_buffer({})\n", tensor.name, shapeAndType(tensor));
    }
    return format("@T.prim_func\ndef main({}):\n{}{}", fmt::join(parameters, ", "), declarations, body_);
  }

 private:
  std::string randomType() {
    return random_.oneOf({"int32", "int32", "int32", "int32", "float32", "float32", "float32", "float32",
                          "int8", "uint8", "int16", "uint16", "uint32", "int64", "uint64", "float16",
                          "bfloat16", "float64"});
  }

  Size randomSize() { return {random_.oneOf({1, 2, 3, 4, 4, 5, 6, 6, 7, 8, 8, 9, 12, 17})}; }

  std::vector<Size> randomShape() {
    std::vector<Size> shape(random_.oneOf({1, 2, 2, 2, 3}));
    for (Size& size : shape) size = shape.size() == 3 ? Size{random_.between(1, 5)} : randomSize();
    if (shape.size() == 1 && random_.percent(30)) shape[0].value = random_.oneOf({16, 24, 33, 40});
    if (random_.percent(15)) {
      shape[random_.between(0, shape.size() - 1)] = {random_.oneOf({0, 0, 2}), true};
      hasSymbol_ = true;
    }
    return shape;
  }

  Tensor newTensor(std::vector<Size> shape, bool isParameter) {
    std::string type = random_.percent(88) ? type_ : random_.percent(10) ? "bool" : randomType();
    return {format("A{}", names_++), type, std::move(shape), isParameter};
  }

  std::string text(Size size) const {
    if (size.isSymbolic) return size.value == 0 ? "n" : format("(n + {})", size.value);
    return indexType_ == "int64" ? format("T.int64({})", size.value) : std::to_string(size.value);
  }

  std::string shapeAndType(const Tensor& tensor) const {
    std::string shape;
    for (Size size : tensor.shape) shape += text(size) + ", ";
    return format("({}), \"{}\"", shape, tensor.type);
  }

  /// Now and then a matrix has gaps between its rows or its elements.
  std::string stridesOf(const Tensor& tensor) {
    if (tensor.shape.size() != 2 || tensor.shape[1].isSymbolic || !random_.percent(6)) return "";
    int step = random_.between(1, 2);
    return format(", strides=({}, {})", text({tensor.shape[1].value * step + 3}), text({step}));
  }

  /// An index that is within `size`, unless `guards` gains a condition. `unused` are the axes to use first.
  std::string indexInto(Size size, std::vector<Axis>& unused, std::vector<std::string>& guards) {
    if (axes_.empty() || random_.percent(3)) return std::to_string(random_.between(0, size.least() - 1));
    auto exact = std::ranges::find(unused, size, &Axis::size);
    if (exact == unused.end())
      exact = std::ranges::find_if(unused, [&](const Axis& a) { return a.size.fitsIn(size); });
    Axis axis = exact == unused.end() ? random_.pick(axes_) : *exact;
    if (exact != unused.end()) unused.erase(exact);
    const std::string& v = axis.name;
    if (!axis.size.fitsIn(size) || random_.percent(6)) return folded(axis, size, guards);

    int slack = axis.size.isSymbolic == size.isSymbolic ? size.value - axis.size.value
                                                        : size.least() - axis.size.value;
    for (auto other = unused.begin(); other != unused.end() && slack > 0; ++other) {
      if (other->size.isSymbolic || other->size.value - 1 > slack || !(other->reduces || random_.percent(50)))
        continue;
      bool isTile = !axis.size.isSymbolic && axis.size.value * other->size.value <= size.least();
      std::string index =
          isTile ? format("{} * {} + {}", v, other->size.value, other->name) : v + " + " + other->name;
      unused.erase(other);
      return index;
    }
    if (!axis.size.isSymbolic && 2 * axis.size.value - 1 <= size.least() && random_.percent(50))
      return v + " * 2";
    if (random_.percent(6)) return format("{} - 1 - {}", text(size), v);
    return slack > 0 && random_.percent(70) ? format("{} + {}", v, random_.between(1, slack)) : v;
  }

  /// Brings an axis of any size into range.
  std::string folded(const Axis& axis, Size size, std::vector<std::string>& guards) {
    const std::string& v = axis.name;
    int form = random_.between(0, 9);
    if (form < 2) return format("{} % {}", v, text(size));
    if (form < 3) return format("T.min({}, {} - 1)", v, text(size));
    if (form < 5 && !axis.size.isSymbolic)
      return format("{} // {}", v, (axis.size.value - 1) / size.least() + 1);
    if (form < 6) return format("({} ^ 1) % {}", v, text(size));
    int before = random_.between(0, 2);
    guards.push_back(format("{0} <= {1} and {1} < {2} + {0}", before, v, text(size)));
    return format("{} - {}", v, before);
  }

  std::string constant(const std::string& type) {
    return format("T.{}({})", type, random_.between(0, type == "bool" ? 1 : 5));
  }

  static std::string converted(const std::string& value, const std::string& from, const std::string& to) {
    return from == to ? value : format("T.Cast(\"{}\", {})", to, value);
  }

  std::string loadOf(const Tensor& tensor, const std::string& type) {
    std::vector<Axis> unused = axes_;
    if (random_.percent(20)) random_.shuffle(unused);
    std::vector<std::string> guards;
    std::vector<std::string> indices;
    for (Size size : tensor.shape) indices.push_back(indexInto(size, unused, guards));
    if (!indices.empty() && random_.percent(3)) {
      indices[0] = format("{} % {}", gatherIndex(), text(tensor.shape[0]));
    }
    std::string value = converted(element(tensor, indices), tensor.type, type);
    if (guards.empty()) return value;
    return format("T.if_then_else({}, {}, {})", fmt::join(guards, " and "), value, constant(type));
  }

  std::string gatherIndex() {
    if (axes_.empty()) return "0";
    const Axis& axis = random_.pick(axes_);
    added_.push_back(newTensor({axis.size}, true));
    added_.back().type = indexType_;
    return element(added_.back(), {axis.name});
  }

  static std::string element(const Tensor& tensor, const std::vector<std::string>& indices) {
    return indices.empty() ? tensor.name + "[()]" : format("{}[{}]", tensor.name, fmt::join(indices, ", "));
  }

  /// Another operand: a constant, an iterator, an earlier tensor, or a new parameter over some of the axes.
  std::string operand(const std::string& type) {
    int form = random_.between(0, 9);
    if (form < 2 || axes_.empty()) return constant(type);
    if (form < 3) return converted(random_.pick(axes_).name, indexType_, type);
    if (form < 7) return loadOf(Tensor(random_.pick(tensors_)), type);
    std::vector<Size> shape;
    std::vector<std::string> indices;
    for (const Axis& axis : axes_) {
      if (random_.percent(30)) continue;
      shape.push_back(axis.size);
      indices.push_back(axis.name);
    }
    added_.push_back(newTensor(shape, true));
    return converted(element(added_.back(), indices), added_.back().type, type);
  }

  std::string combine(const std::string& a, const std::string& b, const std::string& type) {
    if (type == "bool") return format("({} {} {})", a, random_.oneOf({"and", "or", "!="}), b);
    int form = random_.between(0, 19);
    if (form < 13) return format("({} {} {})", a, random_.oneOf({"+", "+", "-", "*", "*"}), b);
    if (form < 16) return format("T.{}({}, {})", random_.oneOf({"min", "max"}), a, b);
    if (form < 17) return format("T.Select({0} < {1}, {0}, {2})", a, b, constant(type));
    if (isFloat(type)) return format("(T.{}({}) + {})", random_.oneOf({"tanh", "fabs", "sigmoid"}), a, b);
    return format("({} {} {})", a, random_.oneOf({"//", "%", "^", "&"}), b);
  }

  std::string valueFrom(const Tensor& source, const std::string& type) {
    std::string value = loadOf(source, type);
    for (int left = random_.oneOf({0, 1, 1, 1, 2}); left > 0; --left) {
      std::string other = operand(type);
      value = combine(value, other, type);
    }
    return value;
  }

  std::string accumulate(const std::string& sum, const std::string& term, const std::string& type) {
    if (type == "bool") return format("{} or {}", sum, term);
    if (random_.percent(25)) return format("T.{}({}, {})", random_.oneOf({"min", "max"}), sum, term);
    // The last is no reduction at all, whatever its iterators claim.
    return format(fmt::runtime(random_.percent(93) || isFloat(type) ? "{} + {}" : "{} * 3 + {}"), sum, term);
  }

  void addAxis(Size size, bool reduces) {
    axes_.push_back({format("v{}", "ijklm"[axes_.size()]), size, reduces});
  }

  std::vector<std::string> spatialIndices() const {
    std::vector<std::string> indices;
    for (const Axis& axis : axes_) {
      if (!axis.reduces) indices.push_back(axis.name);
    }
    return indices;
  }

  /// The axes of a stage that reads `source`: its dimensions, perhaps cropped, padded, reduced or transposed.
  void chooseAxes(const Tensor& source, bool reduces) {
    std::vector<Size> sizes = source.shape;
    if (random_.percent(20)) random_.shuffle(sizes);
    std::vector<Size> reduced;
    for (Size size : sizes) {
      int form = random_.between(0, 99);
      if (reduces && reduced.size() < 2 && form < 35) {
        reduced.push_back(size);
        continue;
      }
      if (form >= 95) size.value += 2;
      if (form >= 78 && form < 95 && size.least() > 2) size.value -= 2;
      if (form >= 74 && form < 78 && !size.isSymbolic) size.value = (size.value + 1) / 2;
      addAxis(size, false);
    }
    if (axes_.size() < 2 && random_.percent(30)) addAxis(randomSize(), false);
    if (reduces && reduced.empty()) reduced.push_back({random_.oneOf({2, 3, 3, 4})});
    for (Size size : reduced) addAxis(size, true);
  }

  void addStage(bool isLast) {
    axes_.clear();
    Tensor source = random_.percent(80) ? tensors_.back() : random_.pick(tensors_);
    int form = random_.between(0, 99);
    if (form < (isLast ? 8 : 16)) {
      addUpdate(source, isLast);
    } else {
      addDefinition(source, isLast, form < 50);
    }
    tensors_.insert(tensors_.begin(), added_.begin(), added_.end());
    added_.clear();
  }

  /// A new tensor, written whole.
  void addDefinition(const Tensor& source, bool isLast, bool reduces) {
    chooseAxes(source, reduces);
    std::vector<std::string> indices = spatialIndices();
    std::vector<Size> shape;
    for (size_t index = 0; index < indices.size(); ++index) shape.push_back(axes_[index].size);
    if (shape.size() == 2 && !shape[0].isSymbolic && !shape[1].isSymbolic && random_.percent(6)) {
      indices = {format("vi * {} + vj", shape[1].value)};
      shape = {{shape[0].value * shape[1].value}};
    }
    Tensor result = newTensor(shape, isLast || random_.percent(10));
    std::string target = element(result, indices);
    std::string value = valueFrom(source, result.type);
    Assignment assignment{target, reduces ? accumulate(target, value, result.type) : value, result.type,
                          reduces ? constant(result.type) : ""};
    addBlock(result.name, assignment, result.isParameter && !reduces && random_.percent(10));
    tensors_.push_back(result);
  }

  /// Changes a tensor in place: elementwise, by accumulating into it, or from a neighbour that may be new or
  /// old.
  void addUpdate(const Tensor& source, bool isLast) {
    size_t position = random_.percent(60) ? tensors_.size() - 1 : random_.between(0, tensors_.size() - 1);
    tensors_[position].isParameter |= isLast;
    Tensor tensor = tensors_[position];
    for (Size size : tensor.shape) addAxis(size, false);
    std::vector<std::string> indices = spatialIndices();
    std::string target = element(tensor, indices);
    std::string old = target;
    bool reduces = random_.percent(25);
    if (reduces) addAxis({random_.between(2, 4)}, true);
    if (!reduces && random_.percent(50)) {
      for (size_t index = 0; index < indices.size(); ++index) {
        const std::string& v = axes_[index].name;
        indices[index] = random_.oneOf({v, format("T.max({} - 1, 0)", v),
                                        format("T.min({} + 1, {} - 1)", v, text(tensor.shape[index]))});
      }
      old = element(tensor, indices);
    }
    std::string value = valueFrom(source, tensor.type);
    value = reduces ? accumulate(old, value, tensor.type) : combine(old, value, tensor.type);
    addBlock(format("{}_{}", tensor.name, names_++), {target, value, tensor.type}, random_.percent(25));
  }

  /// What the built-in `dot_16x4_vnni` describes, twice over.
  void addDotProduct() {
    axes_ = {{"vi", {2}}, {"vj", {16}}, {"vk", {4}, true}};
    tensors_.push_back({"X", "uint8", {{2}, {4}}, true});
    tensors_.push_back({"Y", "int8", {{16}, {4}}, true});
    tensors_.push_back({"Z", "int32", {{2}, {16}}, true});
    addBlock("Z",
             {"Z[vi, vj]", R"(Z[vi, vj] + T.Cast("int32", X[vi, vk]) * T.Cast("int32", Y[vj, vk]))", "int32"},
             false);
  }

  /// The lines of a block after its iterators: mostly a plain store, and now and then another way to say it.
  std::vector<std::string> linesOf(const Assignment& assignment) {
    auto [target, value, type, init] = assignment;
    std::vector<std::string> lines;
    int form = random_.between(0, 39);
    if (form == 0) lines = {"T.reads()", format("T.writes({})", target)};
    if (form == 1) lines = {format("local = T.alloc_buffer((1,), \"{}\")", type)};
    if (form == 2 && !target.ends_with("[()]")) {
      lines = {format("cell = T.match_buffer({}, (), \"{}\")", target, type)};
      // The interpreter allows for another order of a sum only if it reads the name that it stores to.
      if (size_t old = value.find(target); old != std::string::npos)
        value.replace(old, target.size(), "cell[()]");
      target = "cell[()]";
    }
    if (!init.empty()) lines.insert(lines.end(), {"with T.init():", format("    {} = {}", target, init)});
    std::string store = format("{} = {}", target, value);
    if (form == 1) {
      lines.insert(lines.end(), {"local[0] = " + value, target + " = local[0]"});
    } else if (form == 3) {
      lines.insert(lines.end(), {"named: T.let = " + value, target + " = named"});
    } else if (form == 4 && !axes_.empty()) {
      lines.insert(lines.end(), {format("if {} % 2 == 0:", random_.pick(axes_).name), "    " + store, "else:",
                                 format("    {} = {}", target, combine(value, constant(type), type))});
    } else if (form == 5) {
      lines.insert(lines.end(), {"for again in range(2):", "    " + store});
    } else if (form == 6) {
      lines.insert(lines.end(), {store, format("{} = {}", target, combine(target, constant(type), type))});
    } else {
      lines.push_back(store);
    }
    return lines;
  }

  /// Writes the loops of a block, and returns the indent beneath them. They count from `start`.
  std::string addLoops(const std::vector<Axis>& loops, int start, bool isTriangular) {
    std::string indent = "    ";
    for (size_t depth = 0; depth < loops.size(); ++depth, indent += "    ") {
      std::string extent = text(loops[depth].size);
      if (isTriangular && depth == 1) extent = format("T.min({} + 1, {})", loopOf(loops[0]), extent);
      if (start != 0) extent = format("{0}, {1} + {0}", text({start}), extent);
      std::string header = format("{}for {} in range({}):\n", indent, loopOf(loops[depth]), extent);
      // Sharing the outer loop with the block before would read what is unwritten, so only parameters do.
      bool shares = depth == 0 && header == outerLoop_ && writesOnlyParameters() && random_.percent(50);
      if (depth == 0) outerLoop_ = header;
      if (!shares) body_ += header;
    }
    if (loops.empty()) outerLoop_.clear();
    return indent;
  }

  static std::string loopOf(const Axis& axis) { return axis.name.substr(1); }

  /// A partial block skips some of its instances, by a predicate, a condition or a triangular loop.
  void addBlock(const std::string& name, const Assignment& assignment, bool isPartial) {
    std::vector<Axis> loops = axes_;
    if (random_.percent(12)) random_.shuffle(loops);
    bool isTriangular = isPartial && loops.size() > 1 && random_.percent(30);
    int start = random_.percent(4) ? 2 : 0;
    std::string indent = addLoops(loops, start, isTriangular);
    std::string condition;
    if (isPartial && !isTriangular && !loops.empty())
      condition =
          format("{} {}", loopOf(random_.pick(loops)), random_.oneOf({"< 3", "> 0", "% 2 == 0", "!= 1"}));
    if (!condition.empty() && random_.percent(25)) {
      added_.push_back({format("A{}", names_++), "int32", {loops.back().size}, true});
      condition = format("{}[{} - {}] % 3 > 0", added_.back().name, loopOf(loops.back()), start);
    }
    if (!condition.empty() && random_.percent(30)) {
      body_ += format("{}if {}:\n", indent, std::exchange(condition, ""));
      indent += "    ";
    }
    std::vector<std::string> lines;
    for (const Axis& axis : axes_) {
      std::string binding = start == 0 ? loopOf(axis) : format("{} - {}", loopOf(axis), start);
      if (!axis.reduces && random_.percent(3)) binding = format("{} - 1 - ({})", text(axis.size), binding);
      if (random_.percent(2)) {
        std::string bound = format("w{}", names_++);
        body_ += format("{}{}: T.let = {}\n", indent, bound, std::exchange(binding, bound));
      }
      lines.push_back(format("{} = T.axis.{}({}, {})", axis.name, axis.reduces ? "reduce" : "spatial",
                             text(axis.size), binding));
    }
    if (!condition.empty()) lines.push_back(format("T.where({})", condition));
    for (std::string& line : linesOf(assignment)) lines.push_back(std::move(line));
    body_ += format("{}with T.block(\"{}\"):\n", indent, name);
    for (const std::string& line : lines) body_ += format("{}    {}\n", indent, line);
  }

  /// Gives the tensors second names, which some of the blocks use.
  void goThroughViews() {
    bool matches = random_.percent(60);
    std::string indent = matches ? "    " : "";
    std::istringstream lines(std::exchange(body_, matches ? "    with T.block(\"views\"):\n" : ""));
    std::vector<std::string> names;
    for (const Tensor& tensor : tensors_) {
      if (tensor.shape.empty()) continue;
      names.push_back(tensor.name);
      std::vector<std::string> ranges;
      for (Size size : tensor.shape) ranges.push_back("0:" + text(size));
      std::string view = matches
                             ? format("match_buffer({}, {})", element(tensor, ranges), shapeAndType(tensor))
                             : format("decl_buffer({}, data={}.data)", shapeAndType(tensor), tensor.name);
      body_ += format("{}    {}v = T.{}\n", indent, tensor.name, view);
    }
    std::vector<std::string> viewed;
    for (std::string line; std::getline(lines, line);) {
      if (line.find("T.block") != std::string::npos) {
        viewed = names;
        std::erase_if(viewed, [&](const std::string&) { return random_.percent(35); });
      }
      for (const std::string& name : viewed) {
        for (size_t at = 0; (at = line.find(name + "[", at)) != std::string::npos;)
          line.insert(at + name.size(), "v");
      }
      body_ += indent + line + "\n";
    }
  }

  bool writesOnlyParameters() const { return std::ranges::all_of(tensors_, &Tensor::isParameter); }

  Random& random_;
  std::string type_ = randomType();
  std::string indexType_ = random_.percent(20) ? "int64" : "int32";
  bool hasSymbol_ = false;
  int names_ = 0;
  std::vector<Tensor> tensors_;
  /// The parameters that the stage in hand has brought in.
  std::vector<Tensor> added_;
  std::vector<Axis> axes_;
  std::string outerLoop_;
  std::string body_;
};

}  // namespace

std::string randomKernel(Random& random) { return KernelWriter(random).write(); }

}  // namespace tirc::property
