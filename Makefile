PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: install quickstart test lint gpu-check
install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[serve,roformer,peft,tensorboard,dev]"
	touch $@

quickstart: install
	$(BIN)/likewise link examples/shop.csv examples/supplier.csv --output runs/links.csv
	head -n 4 runs/links.csv
	$(BIN)/likewise explain "Flights from Lima to Quito" "Flights from Quito to Lima"
	$(BIN)/likewise train examples/train.csv --dev examples/dev.csv --implies event:topic \
		--meaning "topic=the same topic" --meaning "event=the same event" \
		--backbone sentence-transformers/all-MiniLM-L6-v2 --output runs/quickstart --overwrite
	$(BIN)/likewise evaluate runs/quickstart examples/test.csv

test: install
	$(BIN)/pytest -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

gpu-check: install
	$(BIN)/python -m tools.gpu_check
