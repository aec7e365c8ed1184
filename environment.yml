# Everything needed to build and test on x86-64 where there is no CUDA Toolkit. scripts/build uses it.
name: metric-bisect
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - libarchive
  - libboost-devel
  - fmt
  - nlohmann_json
  - re2
  - tomlplusplus
  - zstd-static
  - doctest
  - python
  - jsonschema
  - jq
  # 12.9 works with drivers from 525, and with Volta.
  - cuda-version=12.9
  - cuda-cupti
  - cuda-cupti-dev
  - cuda-cudart-dev
  - cuda-nvtx-dev
  - cuda-crt-dev_linux-64
