# What cmake --install and CPack deliver. Every path is relative, so the tree can be moved.
include(CMakePackageConfigHelpers)

# Libraries from modules or from the CUDA toolkit stay where the build found them.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(command PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
set_target_properties(command anyrank PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS command)
install(TARGETS anyrank EXPORT targets)
install(PROGRAMS ${PROJECT_BINARY_DIR}/anyrank-plot ${PROJECT_BINARY_DIR}/anyrank-import TYPE BIN)
install(DIRECTORY src/include/ TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/anyrank.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/anyrank.bash RENAME anyrank
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
file(GLOB batch_scripts jobs/*.sbatch)
install(PROGRAMS ${batch_scripts} jobs/scaling.sh jobs/scaling_table.py jobs/bench/replay.py
        DESTINATION ${CMAKE_INSTALL_DATADIR}/anyrank/jobs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/anyrank)
install(EXPORT targets NAMESPACE anyrank:: FILE anyrank-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(anyrank-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/anyrank-config.cmake ${PROJECT_BINARY_DIR}/anyrank-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_cflags)
list(JOIN mpi_cflags " " mpi_cflags)
list(JOIN MPI_C_LIBRARIES " " mpi_libs)
string(REGEX MATCH "^[^;]*" mpi_library "${MPI_C_LIBRARIES}")
cmake_path(GET mpi_library PARENT_PATH mpi_folder)
if(mpi_folder AND NOT mpi_folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
  set(mpi_rpath ":${mpi_folder}")
endif()
configure_file(cmake/anyrank.pc.in anyrank.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/anyrank.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "the anyrank project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CUDAToolkit_LIBRARY_DIR})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "openmpi-bin | mpich, python3-h5py, python3-matplotlib")
include(CPack)
