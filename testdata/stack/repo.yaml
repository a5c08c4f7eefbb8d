repo:
  namespace: stack
