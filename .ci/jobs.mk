# The order of the scripts in jobs/. The long ones start first, and each log is printed whole.
JOBS := tests wheel arm lowest newest benches lint encoder install workflows

.PHONY: all $(JOBS)
all: $(JOBS)

benches lint: tests # For .venv.
encoder: benches lint # It rebuilds .venv.
install lowest newest: wheel # For dist/.

# Without make's variables, cargo does not wait for one of make's two slots.
$(JOBS):
	@echo "======== $@"
	@start=$$(date +%s); env -u MAKEFLAGS -u MFLAGS .ci/jobs/$@ 2>&1 && \
	    echo "======== $@ passed in $$(($$(date +%s) - start)) s"
