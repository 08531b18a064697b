// Linked into every program of the preset `sanitize`, since tests start processes whose environment
// and standard error are not the test's own. Tasks crash on purpose and must die of their signal,
// and a small quarantine keeps freed memory out of workers' budgets. Guarding the globals, of which
// UBSan makes most, takes 38 MiB more. So tools/test asks for that in a test's own process alone.

#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void spare_the_children(void) {
  const char* asked = getenv("ASAN_OPTIONS");
  if (asked != NULL && strcmp(asked, "report_globals=1") == 0)
    unsetenv("ASAN_OPTIONS");
}

const char* __asan_default_options(void) {
  return "log_path='" REPORTS "/report':handle_segv=0:handle_sigbus=0:handle_sigfpe=0:"
         "allocator_may_return_null=1:quarantine_size_mb=4:malloc_context_size=12:report_globals=0";
}

const char* __ubsan_default_options(void) {
  return "log_path='" REPORTS "/report':print_stacktrace=1";
}
