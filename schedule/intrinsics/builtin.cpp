#include "tirc/schedule/intrinsics/builtin.h"

#include <array>

#include "tirc/ir/build.h"

namespace tirc {
namespace {

/// `C[i] += A[k] * B[i, k]` in the type of C. Without lanes it is `C[0] += A[k] * B[k]`.
struct Dot {
  std::string_view name;
  DType a;
  DType b;
  DType c;
  int lanes = 0;
  int terms = 0;
  std::string_view inputScope = "global";
  std::string_view outputScope = "global";
};

/// `C[i] = A[i]`, into VTCM.
struct Copy {
  std::string_view name;
  DType type;
  int length = 0;
};

constexpr std::string_view kVtcm = "global.vtcm";

constexpr std::array kDots{
    Dot{"dot_16x4_vnni", kUInt8, kInt8, kInt32, 16, 4},
    Dot{"dot_16x4_avx512", kUInt8, kInt8, kInt32, 16, 4},
    Dot{"dot_32x4_u8u8i32_vrmpy", kUInt8, kUInt8, kInt32, 32, 4},
    Dot{"dot_32x4_u8i8i32_vrmpy", kUInt8, kInt8, kInt32, 32, 4},
    Dot{"dot_32x4_u8u8i32_vtcm_vrmpy", kUInt8, kUInt8, kInt32, 32, 4, kVtcm, kVtcm},
    Dot{"dot_32x4_u8i8i32_vtcm_vrmpy", kUInt8, kInt8, kInt32, 32, 4, kVtcm, kVtcm},
    Dot{"dot_product_32x2_i16i16i32_vdmpy", kInt16, kInt16, kInt32, 32, 2},
    Dot{"dot_4x4_i8i8s32_neon", kInt8, kInt8, kInt32, 4, 4},
    Dot{"dot_4x4_i8i8s32_sdot", kInt8, kInt8, kInt32, 4, 4},
    Dot{"dot_4x4_u8u8u32_udot", kUInt8, kUInt8, kUInt32, 4, 4},
    Dot{"dot_4x4_u8u8i32_hdot", kUInt8, kUInt8, kInt32, 4, 4},
    Dot{"dp4a_s8s8s32", kInt8, kInt8, kInt32, 0, 4, "shared", "local"},
    Dot{"dp4a_u8s8s32", kUInt8, kInt8, kInt32, 0, 4, "shared", "local"},
    Dot{"dp4a_s8u8s32", kInt8, kUInt8, kInt32, 0, 4, "shared", "local"},
    Dot{"dp4a_u8u8u32", kUInt8, kUInt8, kUInt32, 0, 4, "shared", "local"},
};

constexpr std::array kCopies{Copy{"dma_read_128_u8", kUInt8, 128}, Copy{"dma_read_128_i8", kInt8, 128}};

/// A buffer that fits a region at any offset, whose rows may lie any distance apart.
Buffer operand(const std::string& name, DType type, const std::vector<int>& shape, std::string_view scope) {
  BufferNode fields{.name = name,
                    .type = type,
                    .elemOffset = Var(name + "_elem_offset", kInt32),
                    .scope = std::string(scope),
                    .offsetFactor = 1};
  for (int extent : shape) fields.shape.push_back(intImm(extent));
  if (shape.size() == 2) fields.strides = {Var(name + "_s0", kInt32), Var(name + "_s1", kInt32)};
  return Buffer(std::move(fields));
}

TensorIntrinsic intrinsic(std::string_view name, const std::vector<Buffer>& operands, Stmt described,
                          Stmt implemented) {
  Function function{.name = std::string(name)};
  for (const Buffer& buffer : operands) function.params.push_back({Var(buffer->name, kHandle), buffer});
  TensorIntrinsic result{function.name, function, function};
  result.description.body = std::move(described);
  result.implementation.body = std::move(implemented);
  return result;
}

Expr firstElements(int count) { return ramp(intImm(0), intImm(1), count); }

/// The lanes of the vectors one after another, `times` times over.
Expr concatenate(std::vector<Expr> vectors, int times) {
  if (vectors.size() == 1 && times == 1) return vectors.front();
  int lanes = static_cast<int>(vectors.size()) * vectors.front().type().lanes;
  std::vector<int> selection;
  for (int lane = 0; lane < lanes * times; ++lane) selection.push_back(lane % lanes);
  return shuffle(std::move(vectors), std::move(selection));
}

TensorIntrinsic build(const Dot& dot) {
  int rows = std::max(dot.lanes, 1);
  Buffer a = operand("A", dot.a, {dot.terms}, dot.inputScope);
  Buffer b =
      operand("B", dot.b, dot.lanes ? std::vector{rows, dot.terms} : std::vector{dot.terms}, dot.inputScope);
  Buffer c = operand("C", dot.c, {rows}, dot.outputScope);
  auto loadB = [&](const Expr& row, const Expr& column) {
    return load(b, dot.lanes ? std::vector{row, column} : std::vector{column});
  };

  Var i("i", kInt32);
  Var k("k", kInt32);
  Store update{c, {i}, load(c, {i}) + cast(dot.c, load(a, {k})) * cast(dot.c, loadB(i, k))};
  Stmt described = loopOver(i, intImm(rows), loopOver(k, intImm(dot.terms), update));

  std::vector<Expr> rowsOfB;
  for (int row = 0; row < rows; ++row) rowsOfB.push_back(loadB(intImm(row), firstElements(dot.terms)));
  Expr sums = call(Op::WideningDot, dot.c.withLanes(rows),
                   {load(c, {firstElements(rows)}), concatenate({load(a, {firstElements(dot.terms)})}, rows),
                    concatenate(std::move(rowsOfB), 1)});
  return intrinsic(dot.name, {a, b, c}, described, Store{c, {firstElements(rows)}, sums});
}

TensorIntrinsic build(const Copy& copy) {
  Buffer a = operand("A", copy.type, {copy.length}, "global");
  Buffer c = operand("C", copy.type, {copy.length}, kVtcm);
  Var i("i", kInt32);
  Expr all = firstElements(copy.length);
  return intrinsic(copy.name, {a, c}, loopOver(i, intImm(copy.length), Store{c, {i}, load(a, {i})}),
                   Store{c, {all}, load(a, {all})});
}

}  // namespace

std::optional<TensorIntrinsic> builtinIntrinsic(std::string_view name) {
  for (const Dot& dot : kDots) {
    if (dot.name == name) return build(dot);
  }
  for (const Copy& copy : kCopies) {
    if (copy.name == name) return build(copy);
  }
  return std::nullopt;
}

std::vector<std::string> builtinIntrinsicNames() {
  std::vector<std::string> names;
  for (const Dot& dot : kDots) names.emplace_back(dot.name);
  for (const Copy& copy : kCopies) names.emplace_back(copy.name);
  return names;
}

}  // namespace tirc
