#pragma once

// Steps that find loops and blocks, and change nothing.

#include "tirc/ir/traverse.h"
#include "tirc/schedule/primitive.h"

namespace tirc {

struct GetBlock {
  static constexpr PrimitiveInfo kInfo{"GetBlock", "get_block", "Find the one block that has a name."};
  std::string name;
  std::string function;

  void describe(FieldVisitor& v) {
    v.attr("name", &name, "the block's name");
    v.attr("func_name", &function, "the function to search; by default the one being worked on",
           Field::Optional | Field::FunctionName);
  }
  BlockRef apply(Edit& edit) const;
};

struct GetLoops {
  static constexpr PrimitiveInfo kInfo{"GetLoops", "get_loops",
                                       "List the loops between a block and its scope, outermost first."};
  BlockRef block;

  void describe(FieldVisitor& v) { v.input("block", &block, "the block inside the loops"); }
  std::vector<LoopRef> apply(Edit& edit) const;
};

struct GetChildBlocks {
  static constexpr PrimitiveInfo kInfo{"GetChildBlocks", "get_child_blocks",
                                       "List the nearest blocks beneath a block or loop."};
  BlockOrLoop parent;

  void describe(FieldVisitor& v) { v.input("block_or_loop", &parent, "where to look", Field::Positional); }
  std::vector<BlockRef> apply(Edit& edit) const;
};

struct GetProducers {
  static constexpr PrimitiveInfo kInfo{
      "GetProducers", "get_producers",
      "List the earlier blocks of the scope that write what a block touches."};
  BlockRef block;

  void describe(FieldVisitor& v) { v.input("block", &block, "the consumer"); }
  std::vector<BlockRef> apply(Edit& edit) const;
};

struct GetConsumers {
  static constexpr PrimitiveInfo kInfo{"GetConsumers", "get_consumers",
                                       "List the later blocks of the scope that touch what a block writes."};
  BlockRef block;

  void describe(FieldVisitor& v) { v.input("block", &block, "the producer"); }
  std::vector<BlockRef> apply(Edit& edit) const;
};

struct GetOutputBlocks {
  static constexpr PrimitiveInfo kInfo{"GetOutputBlocks", "get_output_blocks",
                                       "List the blocks of a scope that write a buffer from outside it."};
  BlockRef scope;

  void describe(FieldVisitor& v) { v.input("scope_block", &scope, "the scope, such as \"root\""); }
  std::vector<BlockRef> apply(Edit& edit) const;
};

/// The later blocks of its scope that list a buffer which the path's last block lists as written.
std::vector<Stmt> consumersOf(const Path& path);

std::vector<Stmt> blocksNamed(const Function& function, const std::string& name);
/// The block of this name. Refuses a name that no block has, or that several have.
BlockRef findBlock(const Function& function, const std::string& name);

}  // namespace tirc
