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
  - auditwheel
  - libarchive
  - liblzma-devel
  - zlib
  - nlohmann_json
  - tomlplusplus
  - zstd-static
  # These builds need no newer libstdc++ than the wheel's tag promises, which auditwheel checks.
  - boost-cpp=1.78
  - fmt=9.1
  - re2=2022.02.01
  # Headers only: the program loads whichever CUPTI it finds when it runs.
  - cuda-version=12.9
  - cuda-cupti-dev
  - cuda-cudart-dev
  - cuda-nvtx-dev
  - cuda-crt-dev_linux-64
