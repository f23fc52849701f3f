# The small install with the oldest version of each dependency that it allows, for tests/test_lowest.py.
LOWEST := build/lowest

.PHONY: lowest
lowest: $(LOWEST)/installed

$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --no-compile uv==0.14.0
	$(LOWEST)/bin/uv pip install --quiet --system-certs --python $(LOWEST) --resolution lowest-direct --requirements $<
	touch $@
