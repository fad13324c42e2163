// The old graph (through 0.21) has `type_key` and `attrs`, with every value in a string. The new one has
// `type` and `data`. Types are read by their last part, since the modules that they belong to keep changing.

#include "tirc/schedule/trace/graph.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"
#include "tirc/ir/build.h"
#include "tirc/schedule/trace/history.h"
#include "tirc/schedule/trace/json_text.h"

namespace tirc {
namespace {

// The releases in which the graph changed.
constexpr int kFfiTypeNames = 21;
constexpr int kNewGraph = 22;
constexpr int kTypesAreNodes = 26;
constexpr int kPrimModule = 27;

/// An operator that is a node type of its own, from some release on, rather than a call.
struct OperatorNode {
  Op op;
  std::string_view type;
  int since = 0;
};

constexpr std::array kOperatorNodes = std::to_array<OperatorNode>({
    {Op::Add, "Add"},
    {Op::Sub, "Sub"},
    {Op::Mul, "Mul"},
    {Op::Div, "Div"},
    {Op::Mod, "Mod"},
    {Op::FloorDiv, "FloorDiv"},
    {Op::FloorMod, "FloorMod"},
    {Op::Min, "Min"},
    {Op::Max, "Max"},
    {Op::Eq, "EQ"},
    {Op::Ne, "NE"},
    {Op::Lt, "LT"},
    {Op::Le, "LE"},
    {Op::Gt, "GT"},
    {Op::Ge, "GE"},
    {Op::And, "And"},
    {Op::Or, "Or"},
    {Op::Not, "Not"},
    {Op::Cast, "Cast"},
    {Op::Select, "Select"},
    {Op::BitAnd, "BitwiseAnd", kPrimModule},
    {Op::BitOr, "BitwiseOr", kPrimModule},
    {Op::BitXor, "BitwiseXor", kPrimModule},
    {Op::BitNot, "BitwiseNot", kPrimModule},
    {Op::ShiftLeft, "LShift", kPrimModule},
    {Op::ShiftRight, "RShift", kPrimModule},
});

std::vector<const char*> operandFields(Op op) {
  if (op == Op::Cast) return {"value"};
  if (op == Op::Select) return {"condition", "true_value", "false_value"};
  return opInfo(op).arity == 1 ? std::vector{"a"} : std::vector{"a", "b"};
}

std::string lastPart(const std::string& dotted) { return dotted.substr(dotted.rfind('.') + 1); }

Error malformed(std::string_view why) { return error("bad-trace", "the index map is malformed: {}", why); }

/// An operator of scalars applied to operands from a file, whose types may be anything.
Expr checkedCall(Op op, DType type, std::vector<Expr> operands) {
  auto all = [&](auto test) { return std::ranges::all_of(operands, test, &Expr::type); };
  bool isBitwise = op >= Op::BitAnd && op <= Op::CountLeadingZeros;
  bool isChoice = op == Op::Select || op == Op::IfThenElse;
  if (operands.size() != opInfo(op).arity || (op >= Op::And && op <= Op::Not && !all(&DType::isBool)) ||
      (isBitwise && !all(std::not_fn(&DType::isFloat))) || (isChoice && !operands[0].type().isBool())) {
    throw malformed(fmt::format("`{}` has the wrong operands", opInfo(op).name));
  }
  if (op == Op::Cast) return cast(type, operands[0]);
  if (op == Op::Select) return select(operands[0], operands[1], operands[2]);
  if (op == Op::IfThenElse) return ifThenElse(operands[0], operands[1], operands[2]);
  if (op <= Op::ShiftRight && operands.size() == 2) return binary(op, operands[0], operands[1]);
  bool keepsType = isBitwise || op == Op::Not || op == Op::Undef || (isMaths(op) && type.isFloat());
  if (!keepsType || !all([&](DType operand) { return operand == type; })) {
    throw malformed(fmt::format("`{}` cannot give {} in it", opInfo(op).name, type.name()));
  }
  return call(op, type, std::move(operands));
}

class GraphReader {
 public:
  GraphReader(const Json& graph, Callback<Expr(const std::string&)> freeVariable)
      : nodes_(graph.at("nodes")), isOld_(graph.contains("root")), freeVariable_(freeVariable) {}

  IndexMap map(const Json& reference, bool withInverse) {
    const Json& root = node(reference);
    if (typeOf(root) != "IndexMap") throw malformed("its root is " + typeOf(root));
    IndexMap result;
    for (const Json& input : items(field(root, "initial_indices"))) {
      const Json& variable = node(input);
      if (!dtypeOf(variable).isInteger()) throw malformed("an input is not an integer");
      inputs_[&variable] = result.inputs.emplace_back(nameOf(variable), dtypeOf(variable));
    }
    for (const Json& output : items(field(root, "final_indices"))) result.outputs.push_back(expr(output, 0));
    if (withInverse && fields(root).contains("inverse_index_map") &&
        typeOf(node(field(root, "inverse_index_map"))) == "IndexMap") {
      inputs_.clear();
      result.inverse = std::make_shared<IndexMap>(map(field(root, "inverse_index_map"), false));
    }
    return result;
  }

 private:
  static int64_t integer(const Json& value) {
    if (!value.is_string()) return value.get<int64_t>();
    int64_t number = 0;
    if (!llvm::to_integer(value.get<std::string>(), number, 10)) throw malformed("a number is not one");
    return number;
  }

  static double real(const Json& value) {
    if (!value.is_string()) return value.get<double>();
    double number = 0;
    if (!llvm::to_float(value.get<std::string>(), number)) throw malformed("a number is not one");
    return number;
  }

  const Json& node(const Json& reference) const { return nodes_.at(integer(reference)); }
  const Json& fields(const Json& object) const { return object.at(isOld_ ? "attrs" : "data"); }
  const Json& field(const Json& object, const char* name) const { return fields(object).at(name); }
  std::string typeOf(const Json& object) const { return lastPart(object.at(isOld_ ? "type_key" : "type")); }

  const Json& items(const Json& reference) const {
    static const Json kEmpty = Json::array();
    return node(reference).contains("data") ? node(reference).at("data") : kEmpty;
  }

  std::string text(const Json& reference) const {
    const Json& object = node(reference);
    if (!isOld_) return object.at("data");
    if (!object.contains("repr_b64")) return object.value("repr_str", "");
    std::vector<char> bytes;
    if (llvm::errorToBool(llvm::decodeBase64(object.at("repr_b64").get<std::string>(), bytes))) {
      throw malformed("a name is not base64");
    }
    return {bytes.begin(), bytes.end()};
  }

  std::string nameOf(const Json& variable) const {
    const Json& name = field(variable, "name");
    return !isOld_ && name.is_string() ? name.get<std::string>() : text(name);
  }

  DType dtypeOf(const Json& object) const {
    std::string name = field(fields(object).contains("ty") ? node(field(object, "ty")) : object, "dtype");
    std::optional<DType> type = DType::parse(name);
    if (!type || type->isVector() || type->isVoid() || type->isHandle())
      throw malformed("it has the type " + name);
    return *type;
  }

  Expr constant(const Json& object, bool isFloat) const {
    DType type = dtypeOf(object);
    if (type.isFloat() != isFloat) throw malformed("a constant has the type " + type.name());
    const Json& value = field(object, "value");
    if (isFloat) return floatImm(real(value), type);
    // From 0.27 an integer's value is a node, which no other release has in a graph of expressions.
    bool isBoxed = !isOld_ && value.is_number_unsigned() && value.get<size_t>() < nodes_.size() &&
                   typeOf(node(value)) == "int";
    return intImm(integer(isBoxed ? node(value).at("data") : value), type);
  }

  Expr variable(const Json& object) const {
    if (auto input = inputs_.find(&object); input != inputs_.end()) return input->second;
    Expr value = freeVariable_(nameOf(object));
    if (!value) throw malformed(fmt::format("it uses `{}`, which nothing defines", nameOf(object)));
    return cast(dtypeOf(object), value);
  }

  Expr expr(const Json& reference, int depth) {
    constexpr int kMaxDepth = 200;
    constexpr int kMaxNodes = 20'000;
    if (depth > kMaxDepth || ++visited_ > kMaxNodes) throw malformed("it is cyclic, or far too large");
    const Json& object = node(reference);
    std::string type = typeOf(object);
    if (type == "Var" || type == "SizeVar") return variable(object);
    if (type == "IntImm" || type == "FloatImm") return constant(object, type == "FloatImm");
    std::vector<Expr> operands;
    if (type == "Call") {
      std::string name = lastPart(text(field(object, "op")));
      std::optional<Op> op = findOp(name);
      if (!op) throw malformed("it calls " + name);
      for (const Json& argument : items(field(object, "args"))) operands.push_back(expr(argument, depth + 1));
      return checkedCall(*op, dtypeOf(object), std::move(operands));
    }
    const auto* entry = std::ranges::find(kOperatorNodes, type, &OperatorNode::type);
    if (entry == kOperatorNodes.end()) throw malformed("it holds a node of type " + type);
    for (const char* name : operandFields(entry->op))
      operands.push_back(expr(field(object, name), depth + 1));
    return checkedCall(entry->op, dtypeOf(object), std::move(operands));
  }

  const Json& nodes_;
  bool isOld_;
  Callback<Expr(const std::string&)> freeVariable_;
  std::map<const Json*, Var> inputs_;
  int visited_ = 0;
};

class GraphWriter {
 public:
  explicit GraphWriter(Dialect dialect) : release_(dialect.release), tir_(tirModuleIn(dialect)) {
    nodes_.push_back(isOld() ? Json{{"type_key", ""}} : Json{{"type", "None"}});
  }

  std::string write(const IndexMap& root) {
    size_t index = map(root);
    Json version = {{"tvm_version", fmt::format("0.{}.0", release_)}};
    if (isOld())
      return jsonText(
          {{"root", index}, {"nodes", nodes_}, {"b64ndarrays", Json::array()}, {"attrs", version}});
    std::string text = jsonText({{"root_index", index}, {"nodes", nodes_}, {"metadata", version}});
    // TVM reads these three only as bare words, which JSON does not have.
    for (std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
      std::string quotedWord = fmt::format(R"("value": "{}")", word);
      for (size_t at = 0; (at = text.find(quotedWord, at)) != std::string::npos;) {
        text.replace(at, quotedWord.size(), fmt::format(R"("value": {})", word));
      }
    }
    return text;
  }

 private:
  bool isOld() const { return release_ < kNewGraph; }
  std::string inTir(std::string_view name) const { return fmt::format("{}.{}", tir_, name); }
  std::string inIr(std::string_view name) const {
    return fmt::format("{}{}", release_ < kFfiTypeNames ? "" : "ir.", name);
  }

  size_t add(const std::string& type, const char* oldKey, Json content) {
    nodes_.push_back(
        {{isOld() ? "type_key" : "type", type}, {isOld() ? oldKey : "data", std::move(content)}});
    return nodes_.size() - 1;
  }

  size_t object(const std::string& type, Json fields) {
    for (Json& value : fields) {
      if (isOld() && !value.is_string()) value = value.dump();
    }
    return add(type, "attrs", std::move(fields));
  }

  size_t text(const std::string& value) {
    return add(release_ < kFfiTypeNames ? "runtime.String" : "ffi.String", "repr_str", value);
  }

  template <class Item>
  size_t array(const std::vector<Item>& exprs) {
    Json references = Json::array();
    for (const Expr& item : exprs) references.push_back(expr(item));
    return add(release_ < kFfiTypeNames ? "Array" : "ffi.Array", "data", std::move(references));
  }

  size_t primType(DType type) {
    Json fields = {{"dtype", type.name()}};
    if (!isOld()) fields["span"] = 0;
    return object(inIr("PrimType"), std::move(fields));
  }

  size_t typed(const std::string& type, const Expr& value, Json fields) {
    fields["span"] = 0;
    if (release_ >= kTypesAreNodes) fields["ty"] = primType(value.type());
    if (release_ < kTypesAreNodes) fields["dtype"] = value.type().name();
    return object(type, std::move(fields));
  }

  size_t variable(const Var& var) {
    if (variables_.contains(var)) return variables_[var];
    Json fields = {{"name", text(var.name())}};
    if (release_ < kTypesAreNodes) fields["type_annotation"] = primType(var.type());
    size_t index = typed(release_ < kTypesAreNodes ? inTir("Var") : "ir.Var", var, std::move(fields));
    return variables_[var] = index;
  }

  Json real(double value) const {
    if (std::isfinite(value)) return value;
    if (isOld()) return fmt::format("{}", value);
    return std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
  }

  size_t callNode(const Expr& value) {
    bool isPrim = release_ >= kPrimModule && value.op() == Op::IfThenElse;
    std::string name = fmt::format("{}.{}", isPrim ? "prim" : tir_, opInfo(value.op()).name);
    if (value.op() == Op::Undef) name = inTir("undef");
    Json fields = {{"op", add(inIr("Op"), "repr_str", name)}, {"args", array(value.operands())}};
    if (release_ >= kTypesAreNodes) fields.update({{"attrs", 0}, {"ty_args", array(std::vector<Expr>{})}});
    return typed(release_ < kTypesAreNodes ? inTir("Call") : "ir.Call", value, std::move(fields));
  }

  size_t expr(const Expr& value) {
    if (value.kind() == ExprKind::Var) return variable(Var::from(value));
    if (std::optional<int64_t> number = value.constant()) {
      Json content = release_ >= kPrimModule ? Json(add("int", "data", *number)) : Json(*number);
      return typed(inIr("IntImm"), value, {{"value", content}});
    }
    if (const auto* imm = value.as<FloatImm>())
      return typed(inIr("FloatImm"), value, {{"value", real(imm->value)}});
    const auto* entry = std::ranges::find(kOperatorNodes, value.op(), &OperatorNode::op);
    if (entry == kOperatorNodes.end() || release_ < entry->since) return callNode(value);
    Json fields;
    size_t position = 0;
    for (const char* name : operandFields(value.op())) fields[name] = expr(value[position++]);
    return typed(release_ >= kPrimModule ? fmt::format("prim.{}", entry->type) : inTir(entry->type), value,
                 fields);
  }

  size_t map(const IndexMap& value) {
    size_t inputs = array(value.inputs);
    size_t outputs = array(value.outputs);
    size_t inverse = value.inverse ? map(*value.inverse) : 0;
    return object(inTir("IndexMap"),
                  {{"initial_indices", inputs}, {"final_indices", outputs}, {"inverse_index_map", inverse}});
  }

  int release_;
  std::string_view tir_;
  Json nodes_ = Json::array();
  VarMap<size_t> variables_;
};

}  // namespace

IndexMap readIndexMapGraph(std::string_view text, Callback<Expr(const std::string&)> freeVariable) {
  Json graph = parseJson(text);
  try {
    return GraphReader(graph, freeVariable)
        .map(graph.at(graph.contains("root") ? "root" : "root_index"), true);
  } catch (const Json::exception& failure) {
    throw malformed(llvm::StringRef(failure.what()).split("] ").second);
  }
}

std::string writeIndexMapGraph(const IndexMap& map, Dialect dialect) {
  return GraphWriter(dialect).write(map);
}

}  // namespace tirc
