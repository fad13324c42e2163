#include "tirc/ir/interpreter/interpreter.h"

#include "tirc/ir/interpreter/program.h"

namespace tirc {

void interpret(const Function& function, const Arguments& arguments) {
  interpreter::Program(function, false).run(arguments);
}

struct Formula::Program {
  interpreter::Program closures;
  std::vector<interpreter::Value*> slots;
  std::vector<const interpreter::Node*> nodes;
  std::vector<Number> results;

  explicit Program(const std::vector<Var>& variables) : closures(variables) {}
};

Formula::Formula(const std::vector<Var>& variables, const std::vector<Expr>& results)
    : program_(std::make_unique<Program>(variables)) {
  for (const Var& var : variables) program_->slots.push_back(program_->closures.slotOf(var));
  for (const Expr& result : results) program_->nodes.push_back(&program_->closures.compile(result));
  program_->results.resize(results.size());
}

Formula::~Formula() = default;

const std::vector<Number>& Formula::evaluate(const std::vector<int64_t>& values) {
  program_->closures.step();
  for (size_t i = 0; i < values.size(); ++i) *program_->slots[i] = {{values[i]}};
  for (size_t i = 0; i < program_->nodes.size(); ++i) program_->results[i] = (*program_->nodes[i])().number;
  return program_->results;
}

}  // namespace tirc
