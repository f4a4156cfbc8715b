site_name: hitopk
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
hooks: [scripts/site_hooks.py]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            inherited_members: true
            filters: ["!^_"]
            merge_init_into_class: true
            show_bases: false
            show_source: false
            heading_level: 3
nav:
  - index.md
  - Tutorials: [installing.md, tutorial.md, tutorial-scores.md]
  - Guides:
      - estimators.md
      - coding.md
      - evaluation.md
      - service.md
      - serving.md
      - decoding.md
      - calibration.md
      - scopes.md
      - weights-and-dags.md
      - ensembles.md
      - command-line.md
  - Reference: [api.md, commands.md, files.md, model-format.md]
  - Explanation: [concepts.md, benchmarks.md, paper.md, internals.md]
