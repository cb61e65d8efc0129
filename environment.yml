# conda env create -f environment.yml
# The dependencies are in pyproject.toml, and their pinned versions in constraints.txt.
name: httpstudy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[test,bench]
