install(TARGETS metric-bisect)
install(TARGETS metric-bisect-guard DESTINATION "${HELPER_DIR}")
install(PROGRAMS packaging/no-sudo DESTINATION "${HELPER_DIR}/no-sudo" RENAME sudo)
set(helpers metric-bisect-guard)
if(HAVE_CORE)
  install(TARGETS metric-bisect-worker metric-bisect-inject DESTINATION "${HELPER_DIR}")
  list(APPEND helpers metric-bisect-worker metric-bisect-inject)
endif()
install(DIRECTORY rules/ DESTINATION "${DATA_DIR}/stock-rules")
install(DIRECTORY schemas DESTINATION "${DATA_DIR}")
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(FILES README.md LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}")
# The program writes its own man page, from the tables behind --help.
install(CODE "execute_process(COMMAND \"$<TARGET_FILE:metric-bisect>\" --manual
  OUTPUT_FILE \"${PROJECT_BINARY_DIR}/metric-bisect.1\" COMMAND_ERROR_IS_FATAL ANY)")
install(FILES "${PROJECT_BINARY_DIR}/metric-bisect.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES packaging/metric-bisect.zsh DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions" RENAME _metric-bisect)
install(FILES packaging/metric-bisect.bash DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions"
        RENAME metric-bisect)

# The tarball brings the shared libraries that a bare system lacks, and the programs find them wherever it is
# unpacked. An RPATH, unlike a RUNPATH, also serves those libraries' own needs.
file(RELATIVE_PATH bin_to_helpers "/${CMAKE_INSTALL_BINDIR}" "/${HELPER_DIR}")
set_target_properties(metric-bisect PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_helpers}/lib")
set_target_properties(${helpers} PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
foreach(program metric-bisect ${helpers})
  target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
  # A plain install from a conda environment keeps using that environment's libraries.
  set_target_properties(${program} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endforeach()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME "metric-bisect-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The metric-bisect project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_SOURCE_DIR}/cmake/BundleLibraries.cmake")
set(CPACK_BUNDLE_PROGRAM "${PROJECT_BINARY_DIR}/metric-bisect")
set(CPACK_BUNDLE_FOLDER "${HELPER_DIR}/lib")
include(CPack)
