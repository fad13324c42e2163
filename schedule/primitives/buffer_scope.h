#pragma once

#include "tirc/schedule/primitives/staging.h"

namespace tirc {

/// A place for a new statement: before member `position` of the statements at the end of `host`.
struct Site {
  Path host;
  size_t position = 0;
};

/// The blocks of one scope that use a buffer, and the places among them.
class BufferScope {
 public:
  struct Member {
    Stmt block;
    bool reads = false;
    bool writes = false;
    /// Whether it reaches the buffer through a view that is declared outside it, which no cache can stand in
    /// for.
    bool usesOuterView = false;
  };

  /// Refuses a buffer whose memory is written in the scope while it goes by two names there.
  BufferScope(const Edit& edit, const BlockRef& block, const Buffer& buffer);

  const Path& path() const { return path_; }
  const Path& home() const { return home_; }
  /// In program order.
  const std::vector<Member>& members() const { return members_; }
  /// The position in `members` of the step's own block.
  size_t self() const { return self_; }
  /// The members that are, or hold, those of `consumers` that read the buffer. Refuses a block of another
  /// scope, and one that also writes the buffer.
  std::vector<size_t> findConsumers(const std::vector<BlockRef>& consumers) const;
  /// Refuses a member that writes the buffer.
  void requireReadOnly(size_t member) const;

  /// Refuses two blocks that each produce the same element from nothing.
  void requireOneProducer() const;

  /// In each sequence on the way to a member, outermost first, the place before the statement that holds it.
  std::vector<Site> sitesBefore(size_t member) const;
  Site end() const { return {home_, statementsOf(home_.back()).size()}; }
  /// The position among the statements of `host` of the one that holds a member.
  std::optional<size_t> positionIn(const Path& host, size_t member) const;
  /// Where a copy for `reader` goes: after the last writer before it, or else at the start.
  Site siteForReading(size_t reader) const;
  /// Where a copy of what the step's block wrote goes: before the next member that is not one of `users`, or
  /// else at the end.
  Site siteForWriting(const std::vector<size_t>& users) const;

  /// A staging with a dense cache named after `scope`, still without copies.
  Staging stage(const Path& host, const std::vector<size_t>& users, std::string_view scope) const;

 private:
  /// Before the statement that holds `member`, in the innermost sequence that holds `other` too.
  Site before(size_t member, size_t other) const;

  const Edit& edit_;
  Buffer buffer_;
  Path path_;
  Path home_;
  std::vector<Member> members_;
  size_t self_ = 0;
};

}  // namespace tirc
