# The test driver: libcuda.so.1 with the project's kernels compiled for the host. See docs/gpu.md.
DRIVER_SOURCES := $(filter-out %/selftest.cc,$(wildcard cuda/testdriver/*.cc))
DRIVER_OBJECTS := $(patsubst cuda/testdriver/%.cc,$(TEST_DRIVER)/%.o,$(DRIVER_SOURCES)) \
	$(patsubst cuda/kernels/%.cu,$(TEST_DRIVER)/%.cu.o,$(wildcard cuda/kernels/*.cu))
DRIVER_NEEDS := $(wildcard cuda/*.h cuda/kernels/*.cuh cuda/testdriver/*.h) cuda/testdriver/build.mk $(NATIVE)/installed
DRIVER_FLAGS := -std=c++17 -O2 -g -fPIC -Wall -Wextra -isystem $(CUDA)/include -idirafter $(NATIVE)/include
# The driver has its own handler for the sanitiser, so the flag is not passed on to the linker.
KERNEL_FLAGS := $(DRIVER_FLAGS) -Wno-unknown-pragmas -ffp-contract=off -fno-strict-aliasing -fsanitize=alignment -include cuda/testdriver/kernel.h

$(TEST_DRIVER)/%.o: cuda/testdriver/%.cc $(DRIVER_NEEDS)
	@mkdir -p $(@D)
	$(CXX) $(DRIVER_FLAGS) -c -o $@ $<

$(TEST_DRIVER)/%.cu.o: cuda/kernels/%.cu $(DRIVER_NEEDS)
	@mkdir -p $(@D)
	$(CXX) $(KERNEL_FLAGS) -x c++ -c -o $@ $<

# With a C++ library of its own, it does not load the system's ahead of the newer one that FFmpeg needs.
# -z nodelete keeps its state when FFmpeg unloads it. It is NVDEC too, but only for those who put nvdec/ on their path.
$(TEST_DRIVER)/libcuda.so.1: $(DRIVER_OBJECTS)
	$(CXX) -shared -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL,-soname,libcuda.so.1,-z,nodelete -o $@ $^ -ldl -pthread
	mkdir -p $(@D)/nvdec && ln -sf ../libcuda.so.1 $(@D)/nvdec/libnvcuvid.so.1

$(TEST_DRIVER)/selftest: cuda/testdriver/selftest.cc $(TEST_DRIVER)/libcuda.so.1
	$(CXX) $(KERNEL_FLAGS) -c -o $@.o $<
	$(CXX) -rdynamic -Wl,-rpath,'$$ORIGIN' -o $@ $@.o $(TEST_DRIVER)/libcuda.so.1 -pthread
