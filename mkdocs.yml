site_name: nitlift
site_description: SDR to HDR up-conversion for editors, colourists and pipelines
site_dir: build/site
use_directory_urls: false # so that the site also opens from a folder

theme:
  name: readthedocs
  highlightjs: false # it would be loaded from another host
extra_css: [site.css]

markdown_extensions:
  - toc:
      permalink: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Begin:
      - Overview: index.md
      - tutorial.md
      - install.md
      - glossary.md
      - tested.md
  - Recipes:
      - recipes/files.md
      - recipes/notes.md
      - recipes/mattes.md
      - recipes/deliver.md
      - recipes/hosts.md
      - recipes/farm.md
  - Commands:
      - reference/convert.md
      - reference/shots.md
      - reference/report.md
      - reference/measure.md
      - reference/degrade.md
      - reference/match.md
      - reference/bake.md
      - reference/farm.md
      - reference/setup.md
      - reference/ocio.md
      - reference/models.md
      - reference/training.md
      - reference/synthesis.md
  - Reference:
      - reference/picture.md
      - reference/clips.md
      - reference/stills.md
      - reference/photos.md
      - reference/hdr10plus.md
      - reference/nodes.md
      - reference/scripts.md
  - Measurements:
      - Model card: model-card.md
      - performance.md
  - Internals:
      - development.md
      - internals/cpu.md
      - internals/gpu.md
      - internals/bridge.md
