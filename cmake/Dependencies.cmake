include(CheckCSourceCompiles)
include(CheckLanguage)
include(CheckSymbolExists)

find_package(MPI 3 REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(SNDFILE IMPORTED_TARGET sndfile)
pkg_check_modules(TIFF IMPORTED_TARGET libtiff-4>=4.5)
pkg_check_modules(ZIP IMPORTED_TARGET libzip)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)

# A serial HDF5 serves too, without --io mpiio. A parallel one must have been built with this MPI.
option(HDF5_PREFER_PARALLEL "Take a parallel HDF5 where there are both" ON)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)

pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3 fftw3f)
find_library(FFTW_OMP_LIBRARY NAMES fftw3_omp fftw3_threads HINTS ${FFTW_fftw3_LIBDIR} REQUIRED)
find_library(FFTWF_OMP_LIBRARY NAMES fftw3f_omp fftw3f_threads HINTS ${FFTW_fftw3f_LIBDIR} REQUIRED)
set(FFTW_THREAD_LIBRARIES ${FFTW_OMP_LIBRARY} ${FFTWF_OMP_LIBRARY})

find_package(BLAS REQUIRED)
find_path(CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)
set(CMAKE_REQUIRED_INCLUDES ${CBLAS_INCLUDE_DIR})
set(CMAKE_REQUIRED_LIBRARIES ${BLAS_LIBRARIES})
check_symbol_exists(openblas_set_num_threads cblas.h HAVE_OPENBLAS)

set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
check_c_source_compiles("#include <mpi.h>\n#include <mpi-ext.h>
  int main(void) { return MPIX_Query_cuda_support(); }" HAVE_MPIX_QUERY)

if(NOT DEFINED ANYRANK_CUDA OR ANYRANK_CUDA)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  option(ANYRANK_CUDA "Build the GPU back end" ON)
else()
  option(ANYRANK_CUDA "Build the GPU back end" OFF)
endif()
