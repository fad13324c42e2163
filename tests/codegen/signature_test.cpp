#include "tirc/codegen/signature.h"

#include "support/catch.h"

using namespace tirc;

TEST_CASE("VTCM buffers are stacked in an arena that must hold them") {
  Buffer tile({.name = "tile", .type = kUInt8, .shape = {intImm(1024)}, .scope = "global.vtcm"});
  Function function{.name = "f", .body = Allocate{{tile, Buffer(*tile)}, noOp()}};
  Target target = Target::parse("x86-64");
  target.machine.vtcmBytes = 2048;
  CHECK(signatureOf(function, target).arenaBytes == 2048);

  target.machine.vtcmBytes = 2047;
  std::string code;
  try {
    signatureOf(function, target);
  } catch (const Error& refusal) {
    code = refusal.diagnostic().code;
  }
  CHECK(code == "vtcm-capacity");
}
