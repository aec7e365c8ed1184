# What scripts/build-wheel builds with. The sysroot sets the oldest glibc that the result runs on.
name: metric-bisect-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake
  - ninja
  - pkg-config
  - python
  - pip
  - scikit-build-core>=1.1
  - jq
  - libarchive
  - liblzma-devel
  - zlib
  - libboost-devel
  - fmt
  - nlohmann_json
  - tomlplusplus
  - zstd-static
  # The last RE2 that needs no Abseil, which is some forty more libraries.
  - re2=2023.03.02
  # Headers only: the program loads whichever CUPTI it finds when it runs.
  - cuda-version=12.9
  - cuda-cupti-dev
  - cuda-cudart-dev
  - cuda-nvtx-dev
  - cuda-crt-dev_linux-64
