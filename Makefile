PYTHON ?= python3
BIN := .venv/bin

.PHONY: install quickstart test lint
install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[onnx,serve,roformer,peft,tensorboard,dev]"
	touch $@

quickstart: install
	$(BIN)/likewise train examples/train.csv --dev examples/dev.csv --implies event:topic \
		--meaning "topic=the same topic" --meaning "event=the same event" \
		--backbone sentence-transformers/all-MiniLM-L6-v2 --output runs/quickstart --overwrite
	$(BIN)/likewise evaluate runs/quickstart examples/test.csv
	$(BIN)/likewise predict runs/quickstart examples/test.csv --output runs/scored.csv
	head -n 4 runs/scored.csv

test: install
	$(BIN)/pytest -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
