#include "tirc/ir/interpreter/comparison.h"

#include <fmt/format.h>

#include <cstring>
#include <numeric>
#include <random>

#include "tirc/ir/interpreter/program.h"

namespace tirc {
namespace {

using interpreter::Memory;
using interpreter::Pass;
using Marks = std::vector<std::vector<bool>>;

/// Calls `visit` with each position whose indices are all marked, in increasing order.
template <class Visit>
void forEachMarked(const Array& array, const Marks& marks, const Visit& visit, size_t axis = 0,
                   int64_t element = 0) {
  if (axis == array.shape.size()) {
    for (int lane = 0; lane < array.type.lanes; ++lane) visit(element * array.type.lanes + lane);
    return;
  }
  for (int64_t index = 0; index < array.shape[axis]; ++index) {
    if (marks.empty() || marks[axis][index])
      forEachMarked(array, marks, visit, axis + 1, element * array.shape[axis] + index);
  }
}

bool sameBits(const Array& a, const Array& b, int64_t position) {
  return std::memcmp(a.address(position), b.address(position), a.type.element().bytes()) == 0;
}

class Comparer {
 public:
  Comparer(const Function& function, const Arguments& arguments, const Arguments& results,
           const ComparisonOptions& options)
      : function_(function),
        arguments_(arguments),
        results_(results),
        effort_(options.effort),
        random_(options.seed),
        program_(function, true) {
    for (size_t i = 0; i < function.params.size(); ++i) {
      if (!function.params[i].buffer) continue;
      if (memoryOf(i).isStoredTo) {
        outputs_.push_back({i, std::vector<bool>(arguments.values[i].positions())});
        counts_.outputs += arguments.values[i].positions();
      } else {
        requireUnchanged(i);
      }
    }
  }

  /// Interprets what it can afford, and compares the results only if asked to.
  Comparison run(bool checksValues) {
    checksValues_ = checksValues;
    if (program_.run(freshArguments(), Pass::Whole, effort_ / kTrialShare)) {
      compareNeeded();
    } else {
      compareSamples();
    }
    counts_.hasLongSums = program_.longestSum() > kLongSum;
    return counts_;
  }

 private:
  /// The part of the effort that goes into finding out whether the function is small.
  static constexpr int64_t kTrialShare = 8;
  static constexpr double kLongSum = 0.25;

  struct Output {
    size_t parameter;
    std::vector<bool> compared;
  };

  Memory& memoryOf(size_t parameter) const { return program_.memoryOf(function_.params[parameter].buffer); }

  Arguments freshArguments() const {
    Arguments fresh = arguments_;
    for (const Output& output : outputs_)
      fresh.values[output.parameter] = fresh.values[output.parameter].clone();
    return fresh;
  }

  /// Samples grow until the effort is spent. Each is a new draw, so the early ones are not wasted.
  void compareSamples() {
    constexpr double kMaxGrowth = 16;
    const int64_t end = program_.steps() + effort_;
    bool seeksUnchanged = true;
    for (double size = 8; counts_.compared < counts_.outputs;) {
      const int64_t start = program_.steps();
      program_.clearNeeds(arguments_);
      for (const Output& output : outputs_) chooseSample(output.parameter, size, seeksUnchanged);
      seeksUnchanged = false;
      program_.run(arguments_, Pass::Survey);
      while (!program_.run(freshArguments(), Pass::Sample)) {
      }
      compareNeeded();
      const double affordable =
          static_cast<double>(end - program_.steps()) / static_cast<double>(program_.steps() - start + 1);
      if (affordable < 2) return;
      size *= std::min(affordable, kMaxGrowth);
    }
  }

  /// Marks about `size` elements: on each axis both ends, a run of neighbours, and scattered indices.
  void chooseSample(size_t parameter, double size, bool seeksUnchanged) {
    Marks& marks = memoryOf(parameter).needed;
    const Array& array = arguments_.values[parameter];
    if (marks.empty() || array.elements() == 0) return;
    std::vector<size_t> axes(marks.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::sort(axes.begin(), axes.end(), [&](size_t a, size_t b) {
      return std::pair(array.shape[a], a) < std::pair(array.shape[b], b);
    });
    auto weights = static_cast<double>(axes.size() + 1);
    for (const size_t axis : axes) {
      std::vector<bool>& marked = marks[axis];
      const auto extent = static_cast<double>(marked.size());
      // The last axis counts double, because its neighbours are the lanes of a vector and share their inputs.
      const double weight = axis + 1 == axes.size() ? 2 : 1;
      const double share = std::min(extent, std::pow(size, weight / weights));
      weights -= weight;
      size = std::max(1.0, size / share);
      if (share == extent) marked.assign(marked.size(), true);
      marked.front() = marked.back() = true;
      const size_t runStart = random_() % marked.size();
      for (size_t pair = 1; 2 * pair < static_cast<size_t>(share); ++pair) {
        marked[(runStart + pair) % marked.size()] = true;
        marked[random_() % marked.size()] = true;
      }
    }
    if (seeksUnchanged) markUnchanged(parameter, marks);
  }

  /// An element that still holds what it started with was most likely missed.
  void markUnchanged(size_t parameter, Marks& marks) {
    const Array& before = arguments_.values[parameter];
    std::vector<int64_t> unchanged;
    for (int64_t position = 0, count = before.positions(); position < count; ++position) {
      if (sameBits(before, results_.values[parameter], position)) unchanged.push_back(position);
    }
    for (int draw = 0; draw < 2 && !unchanged.empty(); ++draw) {
      const std::vector<int64_t> indices = before.indicesOf(unchanged[random_() % unchanged.size()]);
      for (size_t axis = 0; axis < marks.size(); ++axis) marks[axis][indices[axis]] = true;
    }
  }

  std::string elementText(size_t parameter, int64_t position) const {
    const Array& array = arguments_.values[parameter];
    return fmt::format("`{}[{}]`{}", function_.params[parameter].name(),
                       fmt::join(array.indicesOf(position), ", "),
                       array.type.isVector() ? fmt::format(" in lane {}", position % array.type.lanes) : "");
  }

  void requireUnchanged(size_t parameter) const {
    const Array& before = arguments_.values[parameter];
    const Array& after = results_.values[parameter];
    if (before.strides == after.strides && before.offset == after.offset &&
        std::memcmp(before.data(), after.data(), before.bytes()) == 0)
      return;
    for (int64_t position = 0, count = before.positions(); position < count; ++position) {
      if (!sameBits(before, after, position)) {
        throw error("wrong-value", "{} was overwritten, though the kernel only reads it",
                    elementText(parameter, position));
      }
    }
  }

  void compareNeeded() {
    for (Output& output : outputs_) {
      const Memory& memory = memoryOf(output.parameter);
      const Array& expected = memory.array();
      const Array& actual = results_.values[output.parameter];
      const DType type = expected.type.element();
      std::optional<Error> firstWrong;
      int64_t seen = 0;
      int64_t wrong = 0;
      forEachMarked(expected, memory.needed, [&](int64_t position) {
        const interpreter::Value right = memory.read(expected.address(position) - expected.data(), type);
        if (!output.compared[position]) {
          output.compared[position] = true;
          ++counts_.compared;
          counts_.uninformative +=
              right.tolerance == interpreter::kUnbounded || (type.isFloat() && std::isnan(right.number.real));
        }
        ++seen;
        if (!checksValues_ ||
            interpreter::distance(type, right.number, actual.get(position)) <= right.tolerance)
          return;
        if (wrong++ == 0) firstWrong = wrongValue(output.parameter, position, right);
      });
      if (firstWrong)
        throw std::move(*firstWrong).note(fmt::format("{} of the {} values compared are wrong", wrong, seen));
    }
  }

  Error wrongValue(size_t parameter, int64_t position, interpreter::Value right) const {
    const Array& actual = results_.values[parameter];
    const DType type = actual.type.element();
    return error("wrong-value", "{} is {}, but should be {}{}", elementText(parameter, position),
                 toText(type, actual.get(position)), toText(type, right.number),
                 right.tolerance > 0 ? fmt::format(" to within {:.2g}", right.tolerance) : "")
        .at(function_.locate(function_.params[parameter].buffer->span),
            sameBits(arguments_.values[parameter], actual, position)
                ? "the element still holds what it started with"
                : "");
  }

  const Function& function_;
  const Arguments& arguments_;
  const Arguments& results_;
  bool checksValues_ = true;
  int64_t effort_;
  std::mt19937_64 random_;
  interpreter::Program program_;
  std::vector<Output> outputs_;
  Comparison counts_;
};

}  // namespace

Comparison compareWithInterpreter(const Function& function, const Arguments& arguments,
                                  const Arguments& results, const ComparisonOptions& options) {
  return Comparer(function, arguments, results, options).run(true);
}

bool staysInRange(const Function& function, const Arguments& arguments, const ComparisonOptions& options) {
  try {
    Comparer(function, arguments, arguments, options).run(false);
    return true;
  } catch (const Error& refusal) {
    if (refusal.diagnostic().code != "out-of-range") throw;
    return false;
  }
}

}  // namespace tirc
