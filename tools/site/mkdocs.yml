# Zensical reads this in build/site, where pages.py has put it.
site_name: Roost
site_dir: html
use_directory_urls: false
theme:
  font: false # The site loads nothing from other hosts.
  features: [content.code.copy, navigation.sections]
validation: {anchors: warn, omitted_files: warn, absolute_links: warn, unrecognized_links: warn}
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../../runtime/python]
          options:
            allow_inspection: false
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - installing.md
  - Guides:
      - guides/first-steps-python.md
      - guides/first-steps-cpp.md
      - guides/sweep.md
      - guides/data-frames.md
      - guides/batch-inference.md
      - guides/pytorch-training.md
      - guides/tuning.md
      - guides/debugging.md
      - guides/federation.md
      - from/dask.md
      - from/ray.md
      - from/flower.md
      - from/caf-or-erlang.md
  - Reference:
      - Tasks: [python.md, cpp.md, tasks.md, streams.md, values.md, gpus.md]
      - State: [actors.md, sharing.md, caf.md]
      - Python: [workers.md, environments.md, python-libraries.md, boosting.md, python-reference.md]
      - Commands: [command-line.md, jobs.md]
      - Learning: [gangs.md, studies.md, federated.md, federated-privacy.md]
      - Clusters: [clusters.md, pools.md, durability.md, deploying.md]
      - Trouble: [errors.md, waits.md, debugging.md, observing.md, limits.md]
      - changelog.md
  - Internals: [architecture.md, contributing.md, protocol.md, performance.md]
