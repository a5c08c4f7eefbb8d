repo:
  namespace: examples
