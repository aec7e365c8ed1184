add_library(warnings INTERFACE)
# Designated initialisers leave fields at their defaults on purpose.
target_compile_options(warnings INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(METRIC_BISECT_WERROR)
  target_compile_options(warnings INTERFACE -Werror)
endif()

# A core that is built with these can be injected only into the tests' program, which has their runtime.
add_library(sanitizers INTERFACE)
if(METRIC_BISECT_SANITIZE)
  target_compile_options(sanitizers INTERFACE -fsanitize=${METRIC_BISECT_SANITIZE} -fno-sanitize-recover=all)
  target_compile_definitions(sanitizers INTERFACE _GLIBCXX_ASSERTIONS)
  target_link_options(sanitizers INTERFACE -fsanitize=${METRIC_BISECT_SANITIZE})
endif()
if(METRIC_BISECT_SANITIZE MATCHES fuzzer)
  target_compile_options(sanitizers INTERFACE
                         "-fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/coverage-ignorelist.txt")
endif()

# A header that Clang has precompiled with these flags, for CI's builds.
if(METRIC_BISECT_PCH)
  add_compile_options(-fPIC -pthread "SHELL:-Xclang -include-pch -Xclang ${METRIC_BISECT_PCH}")
endif()
