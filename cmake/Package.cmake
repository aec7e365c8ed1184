install(TARGETS metric-bisect)
install(TARGETS metric-bisect-guard DESTINATION "${HELPER_DIR}")
install(PROGRAMS packaging/no-sudo DESTINATION "${HELPER_DIR}/no-sudo" RENAME sudo)
if(HAVE_CORE)
  install(TARGETS metric-bisect-worker metric-bisect-inject DESTINATION "${HELPER_DIR}")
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

if(SKBUILD)
  include(cmake/Wheel.cmake)
else()
  # A plain install from a conda environment keeps using that environment's libraries.
  set_target_properties(metric-bisect PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The metric-bisect project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
