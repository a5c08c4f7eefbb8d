spack:
  specs: [app]
  view: false
  packages:
    all:
      require: target=x86_64
