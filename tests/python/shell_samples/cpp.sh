# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

(cd "$CHECKOUT" && sample 1)

# The C++ guide's project, built against what that has installed.
block() { sed -n "/^\`\`\`$1/,/^\`\`\`\$/{//!p}" "$CHECKOUT/docs/guides/first-steps-cpp.md"; }
block cpp >primes.cpp
block cmake >CMakeLists.txt
eval "$(block console | cut -c 3-)" >shown
grep -Fx "$(block text | sed -n 1p)" shown
