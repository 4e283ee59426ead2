# The Python package. It loads its C through ctypes, so building it needs no Python.
set(package ${PROJECT_SOURCE_DIR}/src/python/anyrank)

# Without the package, each of its commands is one file: a zip of its modules, which Python runs as
# it is.
function(anyrank_add_zipped command folder)
  set(staged ${PROJECT_BINARY_DIR}/${folder}_app)
  file(GLOB modules CONFIGURE_DEPENDS ${package}/${folder}/*.py)
  file(WRITE ${staged}/__main__.py "from ${folder} import main\nmain()\n")
  file(WRITE ${staged}/first_line "#!/usr/bin/env python3\n")
  add_custom_command(
    OUTPUT ${PROJECT_BINARY_DIR}/${command}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${folder}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${CMAKE_COMMAND} -E copy ${modules} ${folder}
    COMMAND ${CMAKE_COMMAND} -E tar cf modules.zip --format=zip __main__.py ${folder}
    COMMAND cat first_line modules.zip > ../${command}
    COMMAND chmod +x ../${command}
    DEPENDS ${modules}
    WORKING_DIRECTORY ${staged})
  add_custom_target(${folder}_app ALL DEPENDS ${PROJECT_BINARY_DIR}/${command})
endfunction()
anyrank_add_zipped(anyrank-plot plot)
anyrank_add_zipped(anyrank-import importer)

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
  foreach(file IN LISTS modules ITEMS ${package}/plot ${package}/importer ${PROJECT_BINARY_DIR}/anyrank)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${linked}/${name} SYMBOLIC)
  endforeach()
endif()
