spack:
  specs: [tool]
  view: false
  packages:
    all:
      require: target=x86_64
