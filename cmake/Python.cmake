# The Python package. It loads its C through ctypes, so building it needs no Python.
set(package ${PROJECT_SOURCE_DIR}/src/python/anyrank)
configure_file(${package}/importer.py anyrank-import COPYONLY)

# Without the package, anyrank-plot is one file: a zip of its modules, which Python runs as it is.
set(staged ${PROJECT_BINARY_DIR}/plot_app)
file(GLOB plot_modules CONFIGURE_DEPENDS ${package}/plot/*.py)
file(WRITE ${staged}/__main__.py "from plot import main\nmain()\n")
file(WRITE ${staged}/first_line "#!/usr/bin/env python3\n")
add_custom_command(
  OUTPUT ${PROJECT_BINARY_DIR}/anyrank-plot
  COMMAND ${CMAKE_COMMAND} -E rm -rf plot
  COMMAND ${CMAKE_COMMAND} -E make_directory plot
  COMMAND ${CMAKE_COMMAND} -E copy ${plot_modules} plot
  COMMAND ${CMAKE_COMMAND} -E tar cf modules.zip --format=zip __main__.py plot
  COMMAND cat first_line modules.zip > ../anyrank-plot
  COMMAND chmod +x ../anyrank-plot
  DEPENDS ${plot_modules}
  WORKING_DIRECTORY ${staged})
add_custom_target(plot_app ALL DEPENDS ${PROJECT_BINARY_DIR}/anyrank-plot)

# The package finds the library through this module, which is linked with it.
add_library(anyrank_python MODULE src/python/interrupts.c)
target_link_libraries(anyrank_python PRIVATE anyrank conventions)
target_link_options(anyrank_python PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)

if(SKBUILD)
  # A wheel holds no links, so the library has just one name. It lies beside the command.
  set_target_properties(anyrank PROPERTIES OUTPUT_NAME anyrank_core)
  set_property(TARGET anyrank PROPERTY VERSION)
  set_property(TARGET anyrank PROPERTY SOVERSION)
  set_target_properties(anyrank command anyrank_python PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS anyrank command anyrank_python DESTINATION anyrank)
else()
  # With the build's folder "python" on PYTHONPATH, the package works without being installed.
  set(linked ${PROJECT_BINARY_DIR}/python/anyrank)
  set_target_properties(anyrank_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${linked})
  file(MAKE_DIRECTORY ${linked})
  file(GLOB modules CONFIGURE_DEPENDS ${package}/*.py)
  foreach(file IN LISTS modules ITEMS ${package}/plot ${PROJECT_BINARY_DIR}/anyrank)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${linked}/${name} SYMBOLIC)
  endforeach()
endif()
