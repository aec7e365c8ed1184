find_package(doctest REQUIRED)

# The python3 that comes first on PATH may not be the one that the system's packages serve.
find_program(python_on_path python3)
foreach(python "${python_on_path}" /usr/bin/python3)
  execute_process(COMMAND "${python}" -c "import jsonschema" RESULT_VARIABLE missing ERROR_QUIET)
  if(NOT missing AND NOT TEST_PYTHON)
    set(TEST_PYTHON "${python}")
  endif()
endforeach()
if(NOT TEST_PYTHON)
  message(FATAL_ERROR "The tests need Python 3 with jsonschema. Install it, or pass -DMETRIC_BISECT_TESTS=OFF.")
endif()

add_library(planted STATIC support/planted.cpp)
target_include_directories(planted PUBLIC .)
target_link_libraries(planted PUBLIC triage listing)

add_library(test-main OBJECT unit/test_main.cpp)
target_link_libraries(test-main PUBLIC doctest::doctest warnings sanitizers)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
list(FILTER unit_sources EXCLUDE REGEX "test_main\\.cpp$")
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE planted report test-main)
add_dependencies(unit-tests metric-bisect-guard)
# The simulations run thousands of searches, so a sanitizer's build can leave them out.
add_test(NAME unit COMMAND unit-tests --source-file-exclude=*search_test.cpp)
add_test(NAME simulations COMMAND unit-tests --source-file=*search_test.cpp)

# Every compiler checks the fuzz target. Only a build that is instrumented for it runs it.
add_library(fuzz-target OBJECT fuzz/parsers.cpp)
target_link_libraries(fuzz-target PUBLIC planted report)
if(METRIC_BISECT_SANITIZE MATCHES fuzzer)
  add_executable(fuzz-parsers)
  target_link_libraries(fuzz-parsers PRIVATE fuzz-target)
  target_link_options(fuzz-parsers PRIVATE -fsanitize=fuzzer)
  set(fixtures "${PROJECT_SOURCE_DIR}/fixtures")
  foreach(parser list log rules csv report journal command)
    set(corpus "${CMAKE_CURRENT_BINARY_DIR}/corpus-${parser}")
    file(MAKE_DIRECTORY "${corpus}")
    add_test(NAME fuzz_${parser} COMMAND fuzz-parsers -seed=1 -runs=2000 -max_len=6000 -verbosity=0 "${corpus}"
                                         "${fixtures}/captures" "${fixtures}/format-1")
    set_tests_properties(fuzz_${parser} PROPERTIES ENVIRONMENT FUZZ_PARSER=${parser})
  endforeach()
endif()

set(environment "METRIC_BISECT_BUILD=${PROJECT_BINARY_DIR}" "METRIC_BISECT_CMAKE=${CMAKE_COMMAND}"
                "CXX=${CMAKE_CXX_COMPILER}" "METRIC_BISECT_SANITIZE=${METRIC_BISECT_SANITIZE}" PYTHONDONTWRITEBYTECODE=1)
# TSan holds each exit for a second, to see other threads race with it. The collector's thread wakes every 25 ms.
list(APPEND environment TSAN_OPTIONS=atexit_sleep_ms=50)
add_custom_target(programs-under-test DEPENDS metric-bisect)
if(HAVE_CORE)
  file(GLOB gpu_test_sources CONFIGURE_DEPENDS gpu/*.cpp)
  add_executable(collector-unit-tests ${gpu_test_sources} $<TARGET_OBJECTS:name-pattern>)
  target_link_libraries(collector-unit-tests PRIVATE gpu-inject test-main)
  add_test(NAME collector_unit COMMAND collector-unit-tests)

  find_library(REAL_CUPTI cupti HINTS "${BUILD_CUPTI_ROOT}" PATH_SUFFIXES lib64 lib REQUIRED)
  file(GLOB gpu_sources CONFIGURE_DEPENDS ../fixtures/stand-ins/gpu/*.cpp)
  add_library(faulty-gpu SHARED ${gpu_sources})
  set_target_properties(faulty-gpu PROPERTIES OUTPUT_NAME cupti SUFFIX .so.99
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/faulty-gpu")
  target_include_directories(faulty-gpu SYSTEM PUBLIC "${CUPTI_INCLUDE_DIR}" "${CUDA_INCLUDE_DIR}" "${NVTX_INCLUDE_DIR}")
  target_compile_definitions(faulty-gpu PRIVATE "REAL_CUPTI=\"${REAL_CUPTI}\"")
  target_link_libraries(faulty-gpu PUBLIC warnings sanitizers ${CMAKE_DL_LIBS} PRIVATE -Wl,--no-as-needed "${REAL_CUPTI}")
  get_filename_component(real_folder "${REAL_CUPTI}" DIRECTORY)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/faulty-gpu")
  file(CREATE_LINK "${real_folder}/libnvperf_host.so" "${PROJECT_BINARY_DIR}/faulty-gpu/libnvperf_host.so" SYMBOLIC)
  add_executable(gpu-program ../fixtures/stand-ins/gpu_program.cpp)
  target_link_libraries(gpu-program PRIVATE faulty-gpu Threads::Threads)
  add_dependencies(programs-under-test gpu-program)
  if(METRIC_BISECT_SANITIZE)
    foreach(program gpu-program metric-bisect-worker)
      target_sources(${program} PRIVATE "${PROJECT_SOURCE_DIR}/fixtures/stand-ins/sanitizers_with_cupti.cpp")
    endforeach()
    # NVTX's headers call the collector through a C interface, whose types have other names on each side.
    set_source_files_properties(../fixtures/stand-ins/gpu_program.cpp PROPERTIES
                                COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  endif()
  list(APPEND environment "CUPTI_LIBRARY=${REAL_CUPTI}" "CUPTI_INCLUDE=${CUPTI_INCLUDE_DIR}:${CUDA_INCLUDE_DIR}")
endif()

if(NOT METRIC_BISECT_SANITIZE)
  add_library(failing-files SHARED ../fixtures/stand-ins/failing_files.cpp)
  target_link_libraries(failing-files PRIVATE warnings)
endif()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/cli" cli/test_*.py)
foreach(suite ${suites})
  string(REGEX REPLACE "^test_|\\.py$" "" name ${suite})
  add_test(NAME ${name} COMMAND "${TEST_PYTHON}" run.py test_${name} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/cli")
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 1800)
endforeach()
