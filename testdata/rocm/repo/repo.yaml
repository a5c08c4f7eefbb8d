repo:
  namespace: rocm_test
