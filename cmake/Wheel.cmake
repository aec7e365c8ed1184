# A wheel brings every library but those that its tag promises, and its programs find them wherever it is installed.

# These run beside NVIDIA's libraries, or many times over, so they need nothing but glibc.
foreach(helper metric-bisect-guard metric-bisect-worker)
  if(TARGET ${helper})
    target_link_options(${helper} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endforeach()

# The program needs a newer C++ runtime than the tag promises. It holds all of one and exports it, so that Boost, RE2
# and fmt use that one too, whichever libstdc++ the system or LD_PRELOAD loads beside it.
target_link_options(metric-bisect PRIVATE -static-libstdc++ LINKER:--whole-archive,-l:libstdc++.a,--no-whole-archive)
target_link_libraries(metric-bisect PRIVATE ${CMAKE_DL_LIBS})
foreach(symbols _Z* __cxa_* __dynamic_cast __gxx_*)
  target_link_options(metric-bisect PRIVATE "LINKER:--export-dynamic-symbol=${symbols}")
endforeach()

# An RPATH, unlike a RUNPATH, also serves those libraries' own needs, and comes before LD_LIBRARY_PATH.
file(RELATIVE_PATH bin_to_helpers "/${CMAKE_INSTALL_BINDIR}" "/${HELPER_DIR}")
target_link_options(metric-bisect PRIVATE LINKER:--disable-new-dtags)
set(search_path "$ORIGIN/${bin_to_helpers}/lib")
set_target_properties(metric-bisect PROPERTIES INSTALL_RPATH "${search_path}")

foreach(variable HELPER_DIR CMAKE_INSTALL_BINDIR CMAKE_STRIP search_path)
  install(CODE "set(${variable} \"${${variable}}\")")
endforeach()

# conda's compiler adds its own folder to every search path, and on another machine anyone might own that.
install(CODE [[
  file(RPATH_SET FILE "${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/metric-bisect" NEW_RPATH "${search_path}")
  file(GLOB helpers "${CMAKE_INSTALL_PREFIX}/${HELPER_DIR}/*metric-bisect*")
  foreach(helper ${helpers})
    file(RPATH_REMOVE FILE "${helper}")
  endforeach()
]])

# A wheel holds no links, so each library is copied under the name that it is asked for by.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:metric-bisect>" RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|z)\\.so)")
  foreach(library ${libraries})
    get_filename_component(name "${library}" NAME)
    file(REAL_PATH "${library}" file)
    file(INSTALL "${file}" DESTINATION "${CMAKE_INSTALL_PREFIX}/${HELPER_DIR}/lib" RENAME "${name}")
    execute_process(COMMAND "${CMAKE_STRIP}" --strip-unneeded "${CMAKE_INSTALL_PREFIX}/${HELPER_DIR}/lib/${name}"
                    COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
]])

if(METRIC_BISECT_LICENSES)
  install(DIRECTORY "${METRIC_BISECT_LICENSES}/" DESTINATION "${CMAKE_INSTALL_DOCDIR}/licenses")
endif()
