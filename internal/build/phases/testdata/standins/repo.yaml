repo:
  namespace: standins
