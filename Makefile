# The usual jobs. Each installs what it lacks; CMake does the building.
BUILD ?= build
LAGGARD_ENV ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/laggard/env
export LAGGARD_ENV
export LAGGARD_BUILD := $(abspath $(BUILD))
PYTHON := $(LAGGARD_ENV)/bin/python
CONFIGURE = scripts/configure $(BUILD)

.PHONY: all demo test lint bench wheel clean

all:
	scripts/setup build
	$(CONFIGURE)
	cmake --build $(BUILD) --target laggard laggard_record laggard_io

demo: all
	$(BUILD)/bin/laggard analyze examples/traces

test:
	scripts/setup test
	$(CONFIGURE) -DLAGGARD_TESTS=ON -DPython_EXECUTABLE=$(PYTHON)
	cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --output-on-failure -j2
	$(PYTHON) -m pytest

lint:
	scripts/setup lint
	$(CONFIGURE) -DLAGGARD_TESTS=ON -DLAGGARD_BENCHMARKS=ON -DPython_EXECUTABLE=$(PYTHON)
	scripts/lint $(BUILD)

bench:
	scripts/setup test
	$(CONFIGURE) -DLAGGARD_BENCHMARKS=ON -DPython_EXECUTABLE=$(PYTHON)
	cmake --build $(BUILD)

wheel:
	scripts/build-wheel

clean:
	rm -rf $(BUILD) dist
