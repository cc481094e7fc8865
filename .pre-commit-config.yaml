# The commands of `make lint`, from the environments that `make install` creates.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check
        language: system
        files: \.(pyi?|ipynb|md|toml)$
        pass_filenames: false
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --check
        language: system
        files: \.(pyi?|ipynb|md|toml)$
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^(distfish/.*\.py|pyproject\.toml)$
        pass_filenames: false
      - id: lint-imports
        name: import contracts
        entry: .venv/bin/lint-imports
        language: system
        files: ^(distfish/.*\.py|pyproject\.toml)$
        pass_filenames: false
      - id: biome
        name: biome
        entry: node_modules/.bin/biome check --error-on-warnings
        language: system
        files: \.(js|css|jsonc?)$
        pass_filenames: false
      - id: tsc
        name: tsc
        entry: node_modules/.bin/tsc
        language: system
        files: (\.js|^tsconfig\.json|^package\.json)$
        pass_filenames: false
