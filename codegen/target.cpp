#include "tirc/ir/machine.h"
