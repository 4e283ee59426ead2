include(CheckCSourceCompiles)
include(CheckSymbolExists)

# Everything is looked for before anything is refused, so that one message lists it all.
macro(anyrank_require found what debian conda)
  if(NOT ${found})
    list(APPEND missing "${what}")
    string(APPEND debian_packages " ${debian}")
    string(APPEND conda_packages " ${conda}")
  endif()
endmacro()

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(MPI 3 COMPONENTS C)
anyrank_require(MPI_FOUND MPI "openmpi-bin libopenmpi-dev" openmpi)
# A serial HDF5 serves too, without --io mpiio. A parallel one must have been built with this MPI.
option(HDF5_PREFER_PARALLEL "Take a parallel HDF5 where there are both" ON)
find_package(HDF5 1.10.7 COMPONENTS C)
anyrank_require(HDF5_FOUND HDF5 libhdf5-openmpi-dev "'hdf5=*=mpi_openmpi*'")
find_package(ZLIB)
anyrank_require(ZLIB_FOUND zlib zlib1g-dev zlib)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h)
anyrank_require(RANDOM123_INCLUDE_DIR Random123 librandom123-dev random123)
find_package(BLAS)
anyrank_require(BLAS_FOUND BLAS libopenblas-dev openblas)
find_package(PkgConfig)
anyrank_require(PKG_CONFIG_FOUND pkg-config pkg-config pkg-config)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(JANSSON IMPORTED_TARGET jansson)
  pkg_check_modules(SNDFILE IMPORTED_TARGET sndfile)
  pkg_check_modules(TIFF IMPORTED_TARGET libtiff-4>=4.5)
  pkg_check_modules(ZIP IMPORTED_TARGET libzip)
  pkg_check_modules(EXPAT IMPORTED_TARGET expat)
  pkg_check_modules(LZF IMPORTED_TARGET liblzf)
endif()
anyrank_require(JANSSON_FOUND Jansson libjansson-dev jansson)
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "anyrank needs ${missing}. Load your cluster's modules, or install them with one of:\n"
                      "  apt-get install${debian_packages}\n  conda install -c conda-forge${conda_packages}\n"
                      "On Debian and Ubuntu, jobs/setup.sh installs all that is needed.")
endif()

find_path(KLU_INCLUDE_DIR klu.h PATH_SUFFIXES suitesparse)
find_library(KLU_LIBRARY klu)

find_path(CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)
set(CMAKE_REQUIRED_INCLUDES ${CBLAS_INCLUDE_DIR})
set(CMAKE_REQUIRED_LIBRARIES ${BLAS_LIBRARIES})
check_symbol_exists(openblas_set_num_threads cblas.h HAVE_OPENBLAS)

set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
check_c_source_compiles("#include <mpi.h>\n#include <mpi-ext.h>
  int main(void) { return MPIX_Query_cuda_support(); }" HAVE_MPIX_QUERY)

include(cmake/Cards.cmake)
