# The engine's own tests, without Python. They run the IFMA path in emulation.
#   make check      warnings are errors
#   make sanitize   AddressSanitizer with UndefinedBehaviorSanitizer, then ThreadSanitizer

ENGINE := ../../fhe_eval/backends/builtin/engine
VARIANT := check
OUT := ../../build/engine/$(VARIANT)
JOBS := $(if $(filter -j%,$(MAKEFLAGS)),,-j2)

FLAGS := -std=c++17 -pthread -ffp-contract=off -Wall -Wextra -Werror -Wno-psabi -MMD -I$(ENGINE)
FLAGS_check := -O2
FLAGS_address := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
FLAGS_thread := -O1 -g1 -fsanitize=thread

SOURCES := $(notdir $(wildcard $(ENGINE)/*/*.cpp)) $(wildcard *.cpp)
OBJECTS := $(SOURCES:%.cpp=$(OUT)/%.o)
vpath %.cpp $(wildcard $(ENGINE)/*/)

ifneq ($(filter x86_64%,$(shell $(CXX) -dumpmachine)),)
$(OUT)/kernels_avx2.o: FLAGS += -mavx2 -mfma
endif

.PHONY: check sanitize run

check:
	@$(MAKE) $(JOBS) --no-print-directory run VARIANT=check

sanitize:
	@$(MAKE) $(JOBS) --no-print-directory run VARIANT=address
	@$(MAKE) $(JOBS) --no-print-directory run VARIANT=thread

run: $(OUT)/engine_tests
	$(RUNNER) $<

$(OUT)/engine_tests: $(OBJECTS)
	@$(CXX) $(FLAGS) $(FLAGS_$(VARIANT)) $^ -o $@

$(OUT)/%.o: %.cpp Makefile
	@mkdir -p $(OUT)
	@$(CXX) $(FLAGS) $(FLAGS_$(VARIANT)) -DBGV_EMULATE_IFMA -c $< -o $@

-include $(OBJECTS:.o=.d)
