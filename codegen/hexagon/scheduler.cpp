// LLVM's packetizer packs instructions in the order that it finds them, and LLVM's schedulers order them by
// latency alone, which leaves units idle. This scheduler fills packets, from the end of a block backward. It
// keeps to the given order but for instructions that fit a free slot, and does not let those exhaust the
// registers. It runs before register allocation and again after it.

#include <llvm/Config/abi-breaking.h>

// The layout of LLVM's scheduling graph depends on whether LLVM was built with assertions.
#if !LLVM_ENABLE_ABI_BREAKING_CHECKS && !defined(NDEBUG)
#define NDEBUG
#endif

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/CodeGen/DFAPacketizer.h>
#include <llvm/CodeGen/LiveIntervals.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/MachineLoopInfo.h>
#include <llvm/CodeGen/MachineScheduler.h>
#include <llvm/CodeGen/TargetInstrInfo.h>

#include <set>

#include "tirc/codegen/hexagon/backend.h"

namespace tirc::hexagon {
namespace {

using llvm::MachineInstr;
using llvm::SUnit;

constexpr int kSlots = 4;
/// In packets. Waiting for a slower result stalls the processor, whatever lies between.
constexpr int kLongestLatency = 2;
/// How far from its place an instruction may be taken.
constexpr unsigned kWindow = 128;
/// Building the graph of a longer run takes quadratic time.
constexpr unsigned kLongestRegion = 2048;

/// The virtual registers that are live at a point, as it moves backward, counted for each register file.
class Pressure {
 public:
  using Counts = llvm::SmallVector<int, 16>;

  explicit Pressure(const llvm::ScheduleDAGMI& graph)
      : graph_(&graph), counts_(graph.TRI->getNumRegPressureSets()) {
    const llvm::LiveIntervals* intervals = graph.getLIS();
    if (!intervals) return;
    const llvm::SlotIndex end = intervals->getInstructionIndex(*graph.SUnits.back().getInstr()).getDeadSlot();
    for (const SUnit& node : graph.SUnits) {
      for (const llvm::MachineOperand& operand : node.getInstr()->operands()) {
        if (!isVirtual(operand) || !intervals->getInterval(operand.getReg()).liveAt(end)) continue;
        if (live_.insert(operand.getReg()).second) add(counts_, operand.getReg(), 1);
      }
    }
  }

  const Counts& counts() const { return counts_; }

  Counts countsBefore(const MachineInstr& instruction) const {
    Counts counts = counts_;
    for (const auto& [reg, change] : changesAt(instruction)) add(counts, reg, change);
    return counts;
  }

  void stepOver(const MachineInstr& instruction) {
    for (const auto& [reg, change] : changesAt(instruction)) {
      add(counts_, reg, change);
      change > 0 ? void(live_.insert(reg)) : void(live_.erase(reg));
    }
  }

 private:
  static bool isVirtual(const llvm::MachineOperand& operand) {
    return operand.isReg() && operand.getReg().isVirtual();
  }

  llvm::SmallVector<std::pair<llvm::Register, int>> changesAt(const MachineInstr& instruction) const {
    llvm::SmallVector<std::pair<llvm::Register, int>> changes;
    for (const llvm::MachineOperand& operand : instruction.operands()) {
      if (!isVirtual(operand)) continue;
      const llvm::Register reg = operand.getReg();
      const std::pair change(reg, int{instruction.readsVirtualRegister(reg)} - int{live_.contains(reg)});
      if (change.second != 0 && !llvm::is_contained(changes, change)) changes.push_back(change);
    }
    return changes;
  }

  void add(Counts& counts, llvm::Register reg, int times) const {
    for (llvm::PSetIterator file = graph_->MRI.getPressureSets(llvm::VirtRegOrUnit(reg)); file.isValid();
         ++file)
      counts[*file] += times * static_cast<int>(file.getWeight());
  }

  const llvm::ScheduleDAGMI* graph_;
  llvm::DenseSet<llvm::Register> live_;
  Counts counts_;
};

class PacketFiller : public llvm::MachineSchedStrategy {
 public:
  explicit PacketFiller(const llvm::MachineFunction& function)
      : units_(function.getSubtarget().getInstrInfo()->CreateTargetScheduleState(function.getSubtarget())) {
    const llvm::TargetRegisterInfo& registers = *function.getSubtarget().getRegisterInfo();
    for (unsigned file = 0; file < registers.getNumRegPressureSets(); ++file) {
      const int size = registers.getRegPressureSetLimit(function, file);
      // The stack, frame and link registers are among the scalar ones, and the allocator needs some freedom.
      limits_.push_back(size - size / 8);
    }
  }

  void initialize(llvm::ScheduleDAGMI* graph) override {
    pressure_.emplace(*graph);
    Pressure asGiven = *pressure_;
    givenPressure_.resize(graph->SUnits.size());
    for (const SUnit& node : llvm::reverse(graph->SUnits)) {
      givenPressure_[node.NodeNum] = asGiven.counts();
      asGiven.stepOver(*node.getInstr());
    }
    packetOf_.assign(graph->SUnits.size(), 0);
    startPacket();
  }

  void releaseTopNode(SUnit* /*node*/) override {}
  void releaseBottomNode(SUnit* node) override { ready_.insert(node); }

  SUnit* pickNode(bool& isTop) override {
    isTop = false;
    if (ready_.empty()) return nullptr;
    SUnit* node = findCandidate();
    if (!node) {
      startPacket();
      node = findCandidate();
    }
    return node ? node : *ready_.begin();
  }

  void schedNode(SUnit* node, bool /*isTop*/) override {
    MachineInstr& instruction = *node->getInstr();
    ready_.erase(node);
    packetOf_[node->NodeNum] = packet_;
    slots_ += slotsOf(instruction);
    if (units_->canReserveResources(instruction)) units_->reserveResources(instruction);
    pressure_->stepOver(instruction);
  }

 private:
  void startPacket() {
    ++packet_;
    slots_ = 0;
    units_->clearResources();
  }

  /// A long constant or an address takes a slot of its own.
  static int slotsOf(const MachineInstr& instruction) {
    const auto isLong = [](const llvm::MachineOperand& operand) {
      return operand.isCPI() || operand.isGlobal() || (operand.isImm() && !llvm::isInt<16>(operand.getImm()));
    };
    return instruction.isMetaInstruction() ? 0 : llvm::any_of(instruction.operands(), isLong) ? 2 : 1;
  }

  /// Whether the node's successors would have its results in time.
  bool isFarEnough(const SUnit& node) const {
    return llvm::all_of(node.Succs, [&](const llvm::SDep& edge) {
      if (edge.getSUnit()->isBoundaryNode()) return true;
      const bool isAfterStore = edge.getKind() == llvm::SDep::Order && node.getInstr()->mayStore();
      const int latency =
          std::max<int>(edge.getLatency(), isAfterStore || edge.getKind() == llvm::SDep::Output);
      return packet_ - packetOf_[edge.getSUnit()->NodeNum] >= std::min(latency, kLongestLatency);
    });
  }

  /// Whether registers suffice with the node out of its place, also for the instructions that it passes.
  bool leavesRegisters(const SUnit& node, const SUnit& last) const {
    const Pressure::Counts after = pressure_->countsBefore(*node.getInstr());
    for (size_t file = 0; file < after.size(); ++file) {
      if (after[file] <= pressure_->counts()[file]) continue;
      int peak = 0;
      for (unsigned passed = node.NodeNum; passed <= last.NodeNum; ++passed)
        peak = std::max(peak, givenPressure_[passed][file]);
      if (after[file] + peak - givenPressure_[last.NodeNum][file] > limits_[file]) return false;
    }
    return true;
  }

  /// How many instructions of this kind one packet can hold.
  int roomFor(const MachineInstr& instruction) {
    const auto [entry, isNew] = room_.try_emplace(instruction.getOpcode(), 0);
    if (!isNew) return entry->second;
    const llvm::TargetSubtargetInfo& processor = instruction.getMF()->getSubtarget();
    const std::unique_ptr<llvm::DFAPacketizer> empty(
        processor.getInstrInfo()->CreateTargetScheduleState(processor));
    for (; entry->second < kSlots && empty->canReserveResources(&instruction.getDesc()); ++entry->second)
      empty->reserveResources(&instruction.getDesc());
    return entry->second == 0 ? entry->second = kSlots : entry->second;
  }

  /// Of the nodes that fit the packet, the one for the scarcest unit, and then the latest.
  SUnit* findCandidate() {
    const SUnit& last = **ready_.begin();
    SUnit* best = nullptr;
    for (SUnit* node : ready_) {
      if (last.NodeNum - node->NodeNum > kWindow) break;
      MachineInstr& instruction = *node->getInstr();
      if (best && roomFor(instruction) >= roomFor(*best->getInstr())) continue;
      const bool fits = slots_ + slotsOf(instruction) <= kSlots &&
                        (instruction.isPseudo() || units_->canReserveResources(instruction));
      if (fits && isFarEnough(*node) && (node == &last || leavesRegisters(*node, last))) best = node;
    }
    return best;
  }

  struct LatestFirst {
    bool operator()(const SUnit* a, const SUnit* b) const { return a->NodeNum > b->NodeNum; }
  };

  std::unique_ptr<llvm::DFAPacketizer> units_;
  llvm::DenseMap<unsigned, int> room_;
  std::set<SUnit*, LatestFirst> ready_;
  std::optional<Pressure> pressure_;
  /// After each node, were the order kept.
  std::vector<Pressure::Counts> givenPressure_;
  Pressure::Counts limits_;
  /// Packets are numbered from the last.
  std::vector<int> packetOf_;
  int packet_ = 0;
  int slots_ = 0;
};

class Scheduler : public llvm::MachineFunctionPass {
 public:
  explicit Scheduler(bool isAllocated)
      : MachineFunctionPass(identities[isAllocated]), isAllocated_(isAllocated) {}

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesCFG();
    usage.addRequired<llvm::MachineLoopInfoWrapperPass>().addRequired<llvm::AAResultsWrapperPass>();
    if (!isAllocated_) {
      usage.addRequired<llvm::LiveIntervalsWrapperPass>();
      usage.addPreserved<llvm::LiveIntervalsWrapperPass>().addPreserved<llvm::SlotIndexesWrapperPass>();
    }
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    llvm::MachineSchedContext context;
    context.MF = &function;
    context.MLI = &getAnalysis<llvm::MachineLoopInfoWrapperPass>().getLI();
    context.AA = &getAnalysis<llvm::AAResultsWrapperPass>().getAAResults();
    context.LIS = isAllocated_ ? nullptr : &getAnalysis<llvm::LiveIntervalsWrapperPass>().getLIS();
    llvm::ScheduleDAGMI graph(&context, std::make_unique<PacketFiller>(function), isAllocated_);
    for (llvm::MachineBasicBlock& block : function) {
      graph.startBlock(&block);
      scheduleRegions(graph, block);
      graph.finishBlock();
      if (isAllocated_) graph.fixupKills(block);
    }
    return true;
  }

 private:
  static void scheduleRegions(llvm::ScheduleDAGMI& graph, llvm::MachineBasicBlock& block) {
    const auto isBoundary = [&](const MachineInstr& instruction) {
      return instruction.isCall() || graph.TII->isSchedulingBoundary(instruction, &block, graph.MF);
    };
    for (auto begin = block.begin(); begin != block.end();) {
      auto end = begin;
      unsigned count = 0;
      for (; end != block.end() && !isBoundary(*end) && count < kLongestRegion; ++end) ++count;
      if (count > 1) {
        graph.enterRegion(&block, begin, end, count);
        graph.schedule();
        graph.exitRegion();
      }
      begin = end == block.end() ? end : std::next(end);
    }
  }

  /// LLVM tells passes apart by the address of a byte.
  static inline std::array<char, 2> identities{};
  bool isAllocated_;
};

}  // namespace

llvm::Pass* makeScheduler(bool isAllocated) { return new Scheduler(isAllocated); }

}  // namespace tirc::hexagon
