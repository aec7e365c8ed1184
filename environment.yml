# Everything needed to build and test where there is no CUDA Toolkit. scripts/build uses it.
name: metric-bisect
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - libboost-devel
  - fmt
  - nlohmann_json
  - re2
  - tomlplusplus
  - doctest
  - python
  - jsonschema
  - jq
  - cuda-version=13.0
  - cuda-cupti
  - cuda-cupti-dev
  - cuda-cudart-dev
  - cuda-crt
