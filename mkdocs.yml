# `mkdocs build` writes the site to build/site, and `mkdocs serve` shows it.
site_name: katan_env
site_description: The Settlers of Catan as a reinforcement-learning environment
site_dir: build/site
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [docs/hooks.py]
exclude_docs: |
  /hooks.py
  __pycache__/
not_in_nav: /files/
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md]

theme:
  name: material
  font: false  # or the pages would fetch fonts from another host
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: brown
    - media: "(prefers-color-scheme: dark)"
      primary: brown
      scheme: slate
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search:
      separator: '[\s\-.,:=()]+'  # so that `evaluate` finds `katan_agents.evaluate`
  - mkdocstrings:
      handlers:
        python:
          paths: [build/sources]
          options:
            docstring_style: google
            docstring_section_style: list
            extensions: ["docs/hooks.py:Settings"]
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            preload_modules: [katan_env]
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true

nav:
  - Start:
      - Overview: index.md
      - start.md
      - Tutorial notebook: files/examples/tutorial.ipynb.md
      - files/examples/README.md
  - Guides:
      - environments.md
      - training.md
      - networks.md
      - algorithms.md
      - studies.md
      - evaluation.md
      - benchmark.md
      - search.md
      - language_models.md
      - datasets.md
      - events.md
      - analysis.md
      - playing.md
  - Reference:
      - rules.md
      - encoding.md
      - formats.md
      - API:
          - Overview: api.md
          - reference/game.md
          - reference/environments.md
          - reference/encoding.md
          - reference/agents.md
          - reference/evaluation.md
          - reference/training.md
          - reference/networks.md
          - reference/algorithms.md
      - architecture.md
      - files/CHANGELOG.md
      - files/CONTRIBUTING.md
  - Results:
      - leaderboard.md
      - strength.md
      - experiments.md
      - performance.md
      - files/benchmarks/README.md
