"""Prints a header with its plain comments marked, as Doxygen reads no others."""

import re
import sys
from pathlib import Path

text = Path(sys.argv[1]).read_text("utf-8")
text = re.sub(r"// NOLINT.*", "", text)
text = re.sub(r"(?m)^( *)///?", r"\1///", text)
text = re.sub(r"(?m)^([^/\n]*[;,]) +// ", r"\1 ///< ", text)
# Indented lines are code or an equation.
text = re.sub(r"(?m)^ *///   .*\n(( *///\n)? *///   .*\n)*", r"/// @code\n\g<0>/// @endcode\n", text)
# A comment above the includes is about the whole header.
print(re.sub(r"\A#pragma once\n\n(?=///)", "/// @file\n", text))
