#pragma once

#include <unistd.h>

namespace roost::python {

/// An interpreter that is ending unwinds a daemon thread that asks for the GIL, and destructors
/// would then use Python without it. A thread that is unwound past an armed trap sleeps there
/// instead, until the process has ended.
struct unwind_trap {
  bool armed = true;
  ~unwind_trap() {
    while (armed)
      ::pause();
  }
};

} // namespace roost::python
