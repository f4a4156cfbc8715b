# The order of the scripts in jobs/. The long ones start first, and each log is printed whole.
CHANGE := tests lint
RELEASE := slow wheel arm lowest newest benches install workflows
JOBS := $(CHANGE) $(RELEASE)

.PHONY: change release $(JOBS)
change: $(CHANGE)
release: $(RELEASE)

benches: slow # For .venv.
install lowest newest: wheel # For dist/.

# Without make's variables, cargo does not wait for one of make's two slots.
$(JOBS):
	@echo "======== $@"
	@start=$$(date +%s); env -u MAKEFLAGS -u MFLAGS .ci/jobs/$@ 2>&1 && \
	    echo "======== $@ passed in $$(($$(date +%s) - start)) s"
