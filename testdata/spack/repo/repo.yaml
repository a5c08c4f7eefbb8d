repo:
  namespace: fixture
